// The protocol's commands, on a core that answers each packet of bytes with one packet.
//
// BEGIN names a job and a record's length. DATA goes to the core, with tlast at each record's end.
// The core's last answer is kept for READ. Any other command first ends a half-sent record.
`default_nettype none

module ferns_bridge #(
    parameter PAYLOAD        = 112,  // the most bytes in a reply; a multiple of 16
    parameter LOADS          = 1,    // 1: the core loads models; its answer is a status, then a class
    parameter SAMPLE_BYTES   = 0,    // if not 0, a model is built in, and its answer starts with the class
    parameter LENGTH_BYTES   = 3,    // 2 or 3, in a record's length
    parameter ANSWER_BITS    = 10,   // an answer's first 2^ANSWER_BITS bytes are kept; 9 to 15
    parameter GREETING_BYTES = 32,   // at most 64
    parameter [511:0] GREETING = 0   // first byte lowest
) (
    input  wire       clk,
    input  wire       rst,  // synchronous
    // With ferns_session.
    input  wire       run,
    output wire       done,
    output reg  [7:0] status,
    input  wire [7:0] request_tdata,
    input  wire       request_tlast,
    input  wire       request_tvalid,
    output wire       request_tready,
    // To ferns_replies.
    output reg  [7:0] reply_data,
    output reg        put,
    input  wire       reply_ready,
    // To the core, and from it.
    output wire [7:0] m_axis_tdata,
    output reg        m_axis_tlast,
    output reg        m_axis_tvalid,
    input  wire       m_axis_tready,
    input  wire [7:0] s_axis_tdata,
    input  wire       s_axis_tlast,
    input  wire       s_axis_tvalid,
    output reg        s_axis_tready
);
    `include "ferns_protocol.vh"
    localparam [3:0] IDLE = 0, COMMAND = 1, FETCH = 2, ARGUMENT = 3, FEED = 4, AWAIT = 5, VERDICT = 6,
        CONCLUDE = 7, LOOK = 8, DECIDE = 9, PUT = 10, DONE = 11;
    localparam BUILT_IN = SAMPLE_BYTES != 0;
    localparam [ANSWER_BITS-1:0] CLASS_PLACE = BUILT_IN ? 0 : 1;
    // Where the greeting has the model's size, schema and checksum. A request's bytes are numbered
    // from FIRST, so that BEGIN's length and detail land on the first two.
    localparam [6:0] SIZE = 16, CHECKSUM = 24, FIRST = SIZE - 1;
    localparam [6:0] READ_END = FIRST + 6, BEGIN_END = FIRST + 9;

    reg [3:0] state;
    reg [7:0] octet;  // the request's latest byte
    reg [6:0] index;  // its number, and later the reply's
    reg ended, is_hello, is_begin, is_data, is_read;
    reg loading, predicting, passing, working;  // the job, and whether it has begun
    reg [8*LENGTH_BYTES-1:0] record, filled;
    reg open;  // the core has part of a record
    reg loaded, failed;  // the core has a model; its last answer was a refusal
    reg has_length, huge, of_answer, well_formed;  // what the request's arguments have shown
    reg [ANSWER_BITS:0] answered;  // bytes
    reg [ANSWER_BITS-1:0] place;  // of the answer's next byte for the reply
    reg more;  // the reply goes on

    (* no_rw_check *) reg [7:0] greeting[0:63];
    (* no_rw_check *) reg [7:0] answer[0:2**ANSWER_BITS-1];
    reg [7:0] greeting_byte, answer_byte;
    integer i;
    initial for (i = 0; i < 64; i = i + 1) greeting[i] = GREETING[8*i+:8];

    wire zero = octet == 0, has_model = loaded || BUILT_IN;
    wire has_job = loading || predicting || passing;
    wire wrong_sample = BUILT_IN && record != SAMPLE_BYTES[8*LENGTH_BYTES-1:0];
    wire fits = octet[7:4] < PAYLOAD[7:4] || octet == PAYLOAD[7:0];
    wire about_model = index[5:4] == SIZE[5:4] && index[3:2] != 3;
    wire tells_of_model = is_data ? working : is_begin && index[6:3] == SIZE[6:3];
    wire [1:0] from_end = filled[1:0] + ~record[1:0];  // an image ends in its checksum
    wire [6:0] wanted = is_hello ? GREETING_BYTES[6:0] : is_read ? octet[6:0] : is_begin ? 7'd2 : 7'd1;
    wire [ANSWER_BITS+1:0] beyond = {2'b0, place} + {1'b0, ~answered} + 1'b1;  // if it carries
    wire [ANSWER_BITS:0] next_place = {1'b0, place} + 1'b1;

    assign request_tready = state == FETCH && !ended || state == IDLE && run;
    assign m_axis_tdata = octet;
    assign done = state == DONE;

    task refuse(input [7:0] reason);
        {state, status} <= {DONE, reason};
    endtask

    always @(posedge clk) begin
        if (LOADS != 0 && state == ARGUMENT && loading && tells_of_model)
            greeting[is_data ? {CHECKSUM[5:2], from_end} : index[5:0]] <= octet;
        greeting_byte <= greeting[index[5:0]];
        if (s_axis_tready && !answered[ANSWER_BITS]) answer[answered[ANSWER_BITS-1:0]] <= s_axis_tdata;
        answer_byte <= answer[place];
        reply_data <= is_begin || is_hello && about_model && !has_model ? 8'd0
            : is_hello ? greeting_byte : answer_byte;
    end

    always @(posedge clk) begin
        put <= 1'b0;
        m_axis_tlast <= !working || filled == record;
        well_formed <= is_hello
            || is_begin && index[3:0] == BEGIN_END[3:0] && has_job && has_length
            || is_read && index[3:0] == READ_END[3:0] && of_answer && fits;
        more <= index != wanted && !(is_read && (huge || beyond[ANSWER_BITS+1]));
        if (request_tready) octet <= request_tdata;
        if (request_tready && request_tvalid) ended <= request_tlast;

        case (state)
            IDLE: begin
                {status, index, has_length, huge} <= {STATUS_OK, FIRST, 2'b00};
                if (run && request_tvalid) state <= COMMAND;
            end
            COMMAND: begin
                {is_hello, is_begin} <= {octet == COMMAND_HELLO, octet == COMMAND_BEGIN};
                {is_data, is_read} <= {octet == COMMAND_DATA, octet == COMMAND_READ};
                state <= FETCH;
                if (octet != COMMAND_DATA && octet != COMMAND_READ) begin
                    working <= 1'b0;
                    if (open) state <= FEED;
                end
            end
            FETCH: if (ended) state <= CONCLUDE; else if (request_tvalid) state <= ARGUMENT;
            ARGUMENT: begin
                state <= is_data && working ? FEED : FETCH;
                if (!index[5]) index <= index + 1'b1;
                if (is_data && !working && status == STATUS_OK) status <= STATUS_BAD_COMMAND;
                if (is_begin)
                    case (index[3:0])
                        FIRST[3:0]: begin
                            loading <= LOADS != 0 && octet == JOB_LOAD;
                            predicting <= (LOADS != 0 || BUILT_IN) && octet == JOB_PREDICT;
                            passing <= !BUILT_IN && octet == JOB_CORE;
                            if (octet == JOB_LOAD) loaded <= 1'b0;
                        end
                        0, 1, 2, 3: begin
                            if (!zero) has_length <= 1'b1;
                            if (index[1:0] >= LENGTH_BYTES) huge <= huge || !zero;
                            else record <= {octet, record[8*LENGTH_BYTES-1:8]};
                        end
                        default: ;
                    endcase
                if (is_read)
                    case (index[3:0])
                        FIRST[3:0]: of_answer <= octet == SPACE_ANSWER;
                        0: place[7:0] <= octet;
                        1: {huge, place[ANSWER_BITS-1:8]} <= {|octet[7:ANSWER_BITS-8], octet[ANSWER_BITS-9:0]};
                        2, 3: if (!zero) huge <= 1'b1;
                        default: ;
                    endcase
            end
            FEED:
            if (!m_axis_tvalid) m_axis_tvalid <= 1'b1;
            else if (m_axis_tready) begin
                {m_axis_tvalid, open, s_axis_tready} <= {1'b0, !m_axis_tlast, m_axis_tlast};
                {state, filled} <= {m_axis_tlast ? AWAIT : FETCH, filled + 1'b1};
                if (m_axis_tlast) answered <= 0;
            end
            AWAIT:
            if (s_axis_tvalid) begin
                if (!answered[ANSWER_BITS]) answered <= answered + 1'b1;
                if (answered == 0) failed <= !BUILT_IN && s_axis_tdata != 0;
                if (s_axis_tlast) {state, s_axis_tready} <= {VERDICT, 1'b0};
            end
            VERDICT: begin
                state <= FETCH;
                if (working && loading) begin
                    {loaded, working} <= {!failed, 1'b0};
                    if (failed) status <= STATUS_DAMAGED;
                end
                if (working && predicting) begin
                    if (failed) {status, working} <= {STATUS_WRONG_SAMPLE, 1'b0};
                    else {state, index, place} <= {LOOK, 7'd0, CLASS_PLACE};
                end
            end
            CONCLUDE: begin
                {state, index} <= {LOOK, 7'd0};
                if (is_data) state <= DONE;
                else if (!well_formed) refuse(STATUS_BAD_COMMAND);
                else if (is_begin) begin
                    if (huge) refuse(STATUS_TOO_LARGE);
                    else if (predicting && !has_model) refuse(STATUS_NO_MODEL);
                    else if (wrong_sample) refuse(STATUS_WRONG_SAMPLE);
                    else working <= 1'b1;
                end
            end
            LOOK: state <= DECIDE;
            DECIDE: state <= more ? PUT : is_data ? FETCH : DONE;
            PUT:
            if (reply_ready) begin
                {state, put, index} <= {LOOK, 1'b1, index + 1'b1};
                {huge, place} <= next_place;
            end
            default: begin
                state <= IDLE;
                if (status != STATUS_OK) working <= 1'b0;  // so that the requests behind it fail too
            end
        endcase

        if (!open && !m_axis_tvalid) filled <= 1;
        if (rst) {state, working, open, loaded, answered, put, m_axis_tvalid, s_axis_tready} <= 0;
    end
endmodule

`default_nettype wire
