// Sends one packet: a status, and then nothing, or `info`, or a winner and its scores.
`default_nettype none

module ferns_answer #(
    parameter INFO_BYTES = 20  // at most 32
) (
    input  wire                    clk,
    input  wire                    rst,  // synchronous
    input  wire                    wanted,  // stays high, and the other inputs steady, until `done`
    output reg                     done,
    input  wire [7:0]              status,
    input  wire                    with_info,
    input  wire [8*INFO_BYTES-1:0] info,
    input  wire                    with_scores,
    input  wire [15:0]             winner,  // read once the first score is valid
    input  wire [31:0]             score,
    input  wire                    score_last,
    input  wire                    score_valid,
    output wire                    score_ready,

    output reg  [7:0]              m_axis_tdata,
    output reg                     m_axis_tlast,
    output reg                     m_axis_tvalid,
    input  wire                    m_axis_tready
);
    localparam [31:0] LAST_INFO = INFO_BYTES - 1;

    reg in_status, in_info, in_winner, in_scores, idle;  // one at a time, or `done`
    reg [4:0] place;

    wire free = m_axis_tready || !m_axis_tvalid;
    wire has_byte = in_status || in_info || in_winner || in_scores && score_valid;
    wire ends = in_status && !with_info && !with_scores || in_info && place == LAST_INFO[4:0]
        || in_scores && score_last && place[1:0] == 1;
    wire begins = idle && wanted && (score_valid || !with_scores);

    // The winner takes places 0 and 1, so a score's bytes are at places 2, 3, 0 and 1.
    wire [31:0] turned = {score[15:0], score[31:16]};
    assign score_ready = free && in_scores && place[1:0] == 1;

    always @(posedge clk) begin
        if (free) begin
            m_axis_tvalid <= has_byte;
            m_axis_tlast <= ends;
            m_axis_tdata <= in_status ? status
                : in_info ? info[8*place+:8]
                : in_winner ? winner[8*place[0]+:8]
                : turned[8*place[1:0]+:8];
        end
        if (free && has_byte) begin
            place <= in_status ? 5'd0 : place + 1'b1;
            in_status <= 1'b0;
            in_info <= in_status ? with_info : in_info && !ends;
            in_winner <= in_status ? with_scores : in_winner && !place[0];
            in_scores <= in_winner ? place[0] : in_scores && !ends;
        end
        done <= free && has_byte && ends;
        if (begins) {idle, in_status} <= 2'b01;
        if (done) idle <= 1'b1;
        if (rst) {idle, in_status, in_info, in_winner, in_scores, done, m_axis_tvalid} <= 7'b1000000;
    end
endmodule

`default_nettype wire
