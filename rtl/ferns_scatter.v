// Sends a word as BEATS beats, the lowest first. It stores nothing: the word waits at the input.
`default_nettype none

module ferns_scatter #(
    parameter WIDTH = 8,  // bits in a beat
    parameter BEATS = 2   // at least 2
) (
    input  wire                   clk,
    input  wire                   rst,  // synchronous
    input  wire [BEATS*WIDTH-1:0] s_axis_tdata,
    input  wire                   s_axis_tlast,
    input  wire                   s_axis_tvalid,
    output wire                   s_axis_tready,
    output reg  [WIDTH-1:0]       m_axis_tdata,
    output wire                   m_axis_tlast,
    output wire                   m_axis_tvalid,
    input  wire                   m_axis_tready
);
    reg [BEATS-1:0] beat;  // one-hot
    integer i;

    assign s_axis_tready = m_axis_tready && beat[BEATS-1];
    assign m_axis_tlast  = s_axis_tlast && beat[BEATS-1];
    assign m_axis_tvalid = s_axis_tvalid;

    always @* begin
        m_axis_tdata = 0;
        for (i = 0; i < BEATS; i = i + 1)
            m_axis_tdata = m_axis_tdata | {WIDTH{beat[i]}} & s_axis_tdata[i*WIDTH+:WIDTH];
    end

    always @(posedge clk) begin
        if (m_axis_tvalid && m_axis_tready) beat <= {beat[BEATS-2:0], beat[BEATS-1]};
        if (rst) beat <= 1;
    end
endmodule

`default_nettype wire
