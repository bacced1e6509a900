// A stream register with a spare place: one word a clock, and every output from a flip-flop.
// Pack tlast, tuser and the like into tdata.
`default_nettype none

module ferns_skid #(
    parameter WIDTH = 8  // bits in a word
) (
    input  wire             clk,
    input  wire             rst,  // synchronous
    input  wire [WIDTH-1:0] s_axis_tdata,
    input  wire             s_axis_tvalid,
    output reg              s_axis_tready,
    output reg  [WIDTH-1:0] m_axis_tdata,
    output reg              m_axis_tvalid,
    input  wire             m_axis_tready
);
    // Holds a word whenever s_axis_tready is low: the one that arrived as the output stalled.
    reg [WIDTH-1:0] spare;

    wire waiting = s_axis_tvalid || !s_axis_tready;
    wire moving = m_axis_tready || !m_axis_tvalid;

    always @(posedge clk) begin
        if (s_axis_tready) spare <= s_axis_tdata;
        if (moving) begin
            m_axis_tdata  <= s_axis_tready ? s_axis_tdata : spare;
            m_axis_tvalid <= waiting;
        end
        s_axis_tready <= moving || !waiting;
        if (rst) begin
            m_axis_tvalid <= 1'b0;
            s_axis_tready <= 1'b1;
        end
    end

`ifdef FORMAL
    // The words come out as they went in, held against a plain queue of two.
    reg was_reset = 0;
    reg [1:0] count;
    reg [WIDTH-1:0] first, second;
    wire came = s_axis_tvalid && s_axis_tready, left = m_axis_tvalid && m_axis_tready;
    always @(posedge clk) begin
        was_reset <= was_reset || rst;
        count <= rst ? 0 : count + came - left;
        if (left) first <= second;
        if (came && count == left) first <= s_axis_tdata;
        if (came) second <= s_axis_tdata;
    end
    always @* if (was_reset) begin
        assert (count <= 2 && m_axis_tvalid == (count > 0) && s_axis_tready == (count < 2));
        assert (count < 1 || m_axis_tdata == first);
        assert (count < 2 || spare == second);
    end
`endif
endmodule

`default_nettype wire
