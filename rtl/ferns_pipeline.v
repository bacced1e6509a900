// The handshake of a pipeline whose stages all move together, and the side band that goes along.
// A stage's registers load whenever s_axis_tready is high.
`default_nettype none

module ferns_pipeline #(
    parameter STAGES = 2,  // at least 2
    parameter WIDTH  = 1   // of the side band
) (
    input  wire             clk,
    input  wire             rst,  // synchronous
    input  wire [WIDTH-1:0] s_axis_tdata,
    input  wire             s_axis_tvalid,
    output wire             s_axis_tready,
    output wire [WIDTH-1:0] m_axis_tdata,
    output wire             m_axis_tvalid,
    input  wire             m_axis_tready
);
    reg [STAGES-1:0]       valid;
    reg [STAGES*WIDTH-1:0] side;

    assign s_axis_tready = m_axis_tready || !m_axis_tvalid;
    assign m_axis_tvalid = valid[STAGES-1];
    assign m_axis_tdata  = side[STAGES*WIDTH-1-:WIDTH];

    always @(posedge clk) begin
        if (s_axis_tready) begin
            valid <= {valid[STAGES-2:0], s_axis_tvalid};
            side  <= {side[(STAGES-1)*WIDTH-1:0], s_axis_tdata};
        end
        if (rst) begin
            valid <= 0;
            side  <= 0;  // needless, but it keeps the delay in flip-flops and out of LUTs
        end
    end

`ifdef FORMAL
    // No word is lost or made up.
    reg was_reset = 0;
    reg [7:0] owed, held;
    integer i;
    always @(posedge clk) begin
        was_reset <= was_reset || rst;
        owed <= rst ? 0 : owed + (s_axis_tvalid && s_axis_tready) - (m_axis_tvalid && m_axis_tready);
    end
    always @* begin
        held = 0;
        for (i = 0; i < STAGES; i = i + 1) held = held + valid[i];
        if (was_reset) assert (owed == held);
    end
`endif
endmodule

`default_nettype wire
