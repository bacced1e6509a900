// Runs each request once, however often it comes, and gives every frame one reply.
`default_nettype none

module ferns_session (
    input  wire       clk,
    input  wire       rst,  // synchronous
    // From ferns_requests.
    input  wire [7:0] s_axis_tdata,
    input  wire       s_axis_tlast,
    input  wire       s_axis_tuser,
    input  wire       s_axis_tvalid,
    output wire       s_axis_tready,
    // While `run` is high, another module takes the request from its command on, and puts the
    // reply's payload. It ends with one clock of `done`.
    output wire       run,
    input  wire       done,
    input  wire [7:0] outcome,
    // To ferns_replies.
    output reg  [7:0] number,
    output reg  [7:0] status,
    output reg        refusal,
    output reg        start,
    output reg        finish,
    output reg        again,
    input  wire       ready,
    output wire       busy
);
    `include "ferns_protocol.vh"
    localparam [2:0] WINDOW = 4;
    localparam [3:0] TAKE = 0, ADD = 1, COMPARE = 2, JUDGE = 3, OPEN = 4, RUN = 5, SKIP = 6,
        RESTART = 7, FINISH = 8, SEND = 9;

    reg [3:0] state;
    reg [7:0] not_latest;  // the inverse of the number that ran last
    reg [7:0] gap;  // numbers skipped since then: 0 for the next one, and -1 for the same
    reg [2:0] kept;  // replies; 0 until the first greeting
    reg hello, echo, next, known;

    wire idle = ready && !(start || finish || again);
    assign s_axis_tready = state == TAKE || state == SKIP;
    assign run = state == RUN;
    assign busy = state != TAKE;

    always @(posedge clk) begin
        {start, finish, again} <= 0;
        gap <= number + not_latest;
        next <= kept != 0 && gap == 0;
        known <= &gap[7:2] && {1'b0, ~gap[1:0]} < kept;
        case (state)
            TAKE: begin
                number <= s_axis_tuser ? 8'd0 : s_axis_tdata;
                {status, refusal} <= {STATUS_RESEND, 1'b1};
                if (s_axis_tvalid) state <= s_axis_tuser ? RESTART : ADD;
            end
            ADD: state <= COMPARE;
            COMPARE: begin
                // A line that echoes would bring our own replies back.
                {hello, echo} <= {s_axis_tdata == COMMAND_HELLO, s_axis_tdata[7]};
                if (s_axis_tvalid) state <= JUDGE;
            end
            JUDGE:
            if (hello || next && !echo) begin
                {state, start, status, refusal} <= {OPEN, 1'b1, STATUS_OK, 1'b0};
            end else begin
                {state, refusal} <= {SKIP, !known};
                if (kept == 0) status <= STATUS_NO_SESSION;
            end
            OPEN: begin
                {state, not_latest} <= {RUN, ~number};
                kept <= hello ? 3'd1 : kept == WINDOW ? kept : kept + 1'b1;
            end
            RUN: if (done) {state, status} <= {outcome == STATUS_OK ? FINISH : RESTART, outcome};
            SKIP:
            if (s_axis_tvalid && s_axis_tlast) begin
                again <= !echo && !refusal;
                state <= !echo && refusal ? RESTART : SEND;
            end
            RESTART: if (idle) {state, start} <= {FINISH, 1'b1};
            FINISH: if (idle) {state, finish} <= {SEND, 1'b1};
            default: if (idle) state <= TAKE;
        endcase
        if (rst) {state, not_latest, kept, start, finish, again} <= {TAKE, 14'd0};
    end
endmodule

`default_nettype wire
