// Turns the line's bytes into requests: undoes COBS, and queues each frame until its CRC is known.
//
// A request is one packet: the sequence number, the command and the payload. A frame that is
// damaged, short or long becomes a single beat with tuser set. One that finds the queue full is lost.
`default_nettype none

module ferns_requests #(
    parameter PAYLOAD = 112  // the most bytes; at most 119
) (
    input  wire       clk,
    input  wire       rst,    // synchronous
    input  wire [7:0] data,
    input  wire       valid,  // at least 12 clocks apart
    output reg  [7:0] m_axis_tdata,
    output reg        m_axis_tlast,
    output reg        m_axis_tuser,
    output reg        m_axis_tvalid,
    input  wire       m_axis_tready
);
    localparam [31:0] CRC_RESIDUE = 32'hdebb20e3, MOST = PAYLOAD + 7;

    // Four slots. Place 0 holds the place of the request's last byte, or 0 if it is damaged.
    (* no_rw_check *) reg [7:0] slots[0:511];
    reg [2:0] head, tail;

    reg [6:0] size;  // of the frame so far, as it is on the line
    reg [7:0] run_end;  // the place of the next byte that stands for a zero
    reg [7:0] decoded;
    reg at_end, started, long_enough, too_long, lost, whole, write, close;
    wire [31:0] crc;
    wire unused_busy;

    ferns_crc check (
        .clk(clk), .clear(!started), .data(decoded), .valid(write), .drain(1'b0),
        .busy(unused_busy), .crc(crc)
    );

    always @(posedge clk) begin
        whole <= long_enough && !too_long && at_end && crc == CRC_RESIDUE;
        write <= valid && data != 0 && !too_long;
        close <= valid && data == 0 && started;
        if (data == 0) decoded <= whole ? {1'b0, size - 7'd5} : 8'd0;
        else decoded <= at_end ? 8'd0 : data;
        at_end <= run_end == {1'b0, size};
        if (valid && at_end) run_end <= run_end + data;
        if (write) started <= 1'b1;
        if (!started) lost <= head == (tail ^ 3'd4);

        if ((write || close) && !lost) slots[{head[1:0], close ? 7'd0 : size}] <= decoded;
        if (write) begin
            size <= size + 1'b1;
            if (size == 6) long_enough <= 1'b1;
            if (size == MOST[6:0]) too_long <= 1'b1;
        end
        if (close && !lost) head <= head + 1'b1;
        if (close || rst) {started, long_enough, too_long, size, run_end} <= 0;
        if (rst) {head, write, close} <= 0;
    end

    reg [6:0] place, last_place;
    reg fetched, opened;

    always @(posedge clk) begin
        m_axis_tdata <= slots[{tail[1:0], place}];
        m_axis_tlast <= m_axis_tuser || place == last_place;
        fetched <= head != tail && !opened;
        m_axis_tvalid <= opened;
        if (fetched && !opened) begin
            {opened, place, last_place} <= {1'b1, 7'd1, m_axis_tdata[6:0]};
            m_axis_tuser <= m_axis_tdata == 0;
        end
        if (m_axis_tvalid && m_axis_tready) begin
            {m_axis_tvalid, place} <= {1'b0, place + 1'b1};
            if (m_axis_tlast) {opened, place, tail} <= {8'd0, tail + 1'b1};
        end
        if (rst) {tail, place, fetched, opened, m_axis_tvalid} <= 0;
    end
endmodule

`default_nettype wire
