// Sends a word as one packet of bytes, lowest first.
`default_nettype none

module ferns_reply #(
    parameter BYTES = 2
) (
    input  wire               clk,
    input  wire               send,  // hold it, and the word, until `sent`
    input  wire [8*BYTES-1:0] word,
    output wire               sent,
    output wire [        7:0] m_axis_tdata,
    output wire               m_axis_tlast,
    output wire               m_axis_tvalid,
    input  wire               m_axis_tready
);
    localparam BITS = $clog2(BYTES);

    reg [BITS-1:0] index;

    always @(posedge clk)
        if (!send) index <= 0;
        else if (m_axis_tready) index <= index + 1'b1;

    assign m_axis_tdata  = word[8*index+:8];
    assign m_axis_tlast  = index == BYTES[BITS-1:0] - 1'b1;
    assign m_axis_tvalid = send;
    assign sent          = send && m_axis_tready && m_axis_tlast;
endmodule

`default_nettype wire
