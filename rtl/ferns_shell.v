// Puts a core with byte-wide streams on a UART, behind edgeferns' serial protocol.
`default_nettype none

module ferns_shell #(
    parameter CLOCKS = 104,  // in a bit; at least 4
    // ferns_bridge explains the others. The greeting must state a payload of 112 and a window of 4.
    parameter LOADS = 1,
    parameter SAMPLE_BYTES = 0,
    parameter LENGTH_BYTES = 3,
    parameter ANSWER_BITS = 10,
    parameter GREETING_BYTES = 32,
    parameter [511:0] GREETING = 0
) (
    input  wire       clk,
    input  wire       rst,  // synchronous
    input  wire       rx,
    output wire       tx,
    output wire       busy,  // with a request
    output wire [7:0] m_axis_tdata,
    output wire       m_axis_tlast,
    output wire       m_axis_tvalid,
    input  wire       m_axis_tready,
    input  wire [7:0] s_axis_tdata,
    input  wire       s_axis_tlast,
    input  wire       s_axis_tvalid,
    output wire       s_axis_tready
);
    localparam PAYLOAD = 112;

    wire [7:0] received, request, outcome, number, status, reply, sent;
    wire received_valid, request_last, request_damaged, request_valid, session_takes, bridge_takes;
    wire run, done, refusal, start, put, finish, again, reply_ready, sent_valid, sent_ready;

    ferns_uart_rx #(.CLOCKS(CLOCKS)) receiver (
        .clk(clk), .rst(rst), .rx(rx), .data(received), .valid(received_valid)
    );
    ferns_requests #(.PAYLOAD(PAYLOAD)) requests (
        .clk(clk), .rst(rst), .data(received), .valid(received_valid),
        .m_axis_tdata(request), .m_axis_tlast(request_last), .m_axis_tuser(request_damaged),
        .m_axis_tvalid(request_valid), .m_axis_tready(session_takes || bridge_takes)
    );
    ferns_session session (
        .clk(clk), .rst(rst),
        .s_axis_tdata(request), .s_axis_tlast(request_last), .s_axis_tuser(request_damaged),
        .s_axis_tvalid(request_valid), .s_axis_tready(session_takes),
        .run(run), .done(done), .outcome(outcome),
        .number(number), .status(status), .refusal(refusal),
        .start(start), .finish(finish), .again(again), .ready(reply_ready), .busy(busy)
    );
    ferns_bridge #(
        .PAYLOAD(PAYLOAD), .LOADS(LOADS), .SAMPLE_BYTES(SAMPLE_BYTES), .ANSWER_BITS(ANSWER_BITS),
        .LENGTH_BYTES(LENGTH_BYTES), .GREETING_BYTES(GREETING_BYTES), .GREETING(GREETING)
    ) bridge (
        .clk(clk), .rst(rst), .run(run), .done(done), .status(outcome),
        .request_tdata(request), .request_tlast(request_last), .request_tvalid(request_valid),
        .request_tready(bridge_takes), .reply_data(reply), .put(put), .reply_ready(reply_ready),
        .m_axis_tdata(m_axis_tdata), .m_axis_tlast(m_axis_tlast),
        .m_axis_tvalid(m_axis_tvalid), .m_axis_tready(m_axis_tready),
        .s_axis_tdata(s_axis_tdata), .s_axis_tlast(s_axis_tlast),
        .s_axis_tvalid(s_axis_tvalid), .s_axis_tready(s_axis_tready)
    );
    ferns_replies replies (
        .clk(clk), .rst(rst), .number(number), .status(status), .refusal(refusal),
        .start(start), .put(put), .data(reply), .finish(finish), .again(again), .ready(reply_ready),
        .line_data(sent), .line_valid(sent_valid), .line_ready(sent_ready)
    );
    ferns_uart_tx #(.CLOCKS(CLOCKS)) transmitter (
        .clk(clk), .rst(rst), .data(sent), .valid(sent_valid), .ready(sent_ready), .tx(tx)
    );
endmodule

`default_nettype wire
