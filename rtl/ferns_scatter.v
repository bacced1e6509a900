// Sends a word as BEATS beats, the lowest first. It shifts them out, at one LUT a bit on any FPGA;
// a wide multiplexer can take several times that.
`default_nettype none

module ferns_scatter #(
    parameter WIDTH      = 8,  // bits in a beat
    parameter BEATS      = 2,  // at least 2
    parameter USER_WIDTH = 1   // every beat has its word's tuser
) (
    input  wire                   clk,
    input  wire                   rst,  // synchronous
    input  wire [BEATS*WIDTH-1:0] s_axis_tdata,
    input  wire [USER_WIDTH-1:0]  s_axis_tuser,
    input  wire                   s_axis_tlast,
    input  wire                   s_axis_tvalid,
    output wire                   s_axis_tready,
    output wire [WIDTH-1:0]       m_axis_tdata,
    output reg  [USER_WIDTH-1:0]  m_axis_tuser,
    output wire                   m_axis_tlast,
    output reg                    m_axis_tvalid,
    input  wire                   m_axis_tready
);
    localparam TOP = (BEATS - 1) * WIDTH;

    reg [BEATS*WIDTH-1:0] word;
    reg [BEATS-1:0] beat;  // one-hot; it rests at the last beat
    reg last;

    wire moving = m_axis_tready || !m_axis_tvalid;
    wire loads = beat[BEATS-1];

    assign s_axis_tready = moving && loads;
    assign m_axis_tdata  = word[WIDTH-1:0];
    assign m_axis_tlast  = last && loads;

    always @(posedge clk) begin
        if (moving) begin
            word <= {s_axis_tdata[TOP+:WIDTH], loads ? s_axis_tdata[0+:TOP] : word[WIDTH+:TOP]};
            if (s_axis_tvalid || !loads) beat <= {beat[BEATS-2:0], loads};
        end
        if (s_axis_tready)
            {m_axis_tvalid, m_axis_tuser, last} <= {s_axis_tvalid, s_axis_tuser, s_axis_tlast};
        if (rst) {m_axis_tvalid, beat} <= {2'b01, {BEATS - 1{1'b0}}};
    end

`ifdef FORMAL
    // Each word that is taken leaves as BEATS beats.
    reg was_reset = 0;
    reg [$clog2(BEATS):0] owed;
    always @(posedge clk) begin
        was_reset <= was_reset || rst;
        owed <= rst ? 0 : owed + BEATS * (s_axis_tvalid && s_axis_tready) - (m_axis_tvalid && m_axis_tready);
    end
    always @* if (was_reset) begin
        assert (owed <= BEATS && m_axis_tvalid == (owed > 0));
        assert (beat == 1 << BEATS - (owed ? owed : 1));
    end
`endif
endmodule

`default_nettype wire
