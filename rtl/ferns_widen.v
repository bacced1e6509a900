// Gathers a stream of bytes into wider beats, first byte lowest. Zeros fill a packet's last beat.
`default_nettype none

module ferns_widen #(
    parameter BYTES = 4  // in a wide beat
) (
    input  wire               clk,
    input  wire               rst,  // synchronous
    input  wire [        7:0] s_axis_tdata,
    input  wire               s_axis_tlast,
    input  wire               s_axis_tvalid,
    output wire               s_axis_tready,
    output reg  [8*BYTES-1:0] m_axis_tdata,
    output reg                m_axis_tlast,
    output reg                m_axis_tvalid,
    input  wire               m_axis_tready
);
    localparam [BYTES-1:0] FIRST = 1;

    reg [BYTES-1:0] place;  // one-hot: where the next byte goes

    wire full = place[BYTES-1] || s_axis_tlast;
    assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

    integer i;
    always @(posedge clk) begin
        if (m_axis_tready) m_axis_tvalid <= 1'b0;
        if (s_axis_tvalid && s_axis_tready) begin
            for (i = 0; i < BYTES; i = i + 1)
                if (place[i]) m_axis_tdata[8*i+:8] <= s_axis_tdata;
                else if (place[0]) m_axis_tdata[8*i+:8] <= 8'd0;
            m_axis_tlast  <= s_axis_tlast;
            m_axis_tvalid <= full;
            place         <= full ? FIRST : place << 1;
        end
        if (rst) {m_axis_tvalid, place} <= {1'b0, FIRST};
    end
endmodule

`default_nettype wire
