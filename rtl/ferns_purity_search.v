// ExtraFerns' threshold search: reads a job, walks each threshold through its candidates, and
// answers. The module that instantiates this one describes both packets.
//
// Moving a threshold by one moves only the samples with that code, each in two clocks: out of one
// leaf, and into its sibling.
`default_nettype none

module ferns_purity_search #(
    parameter DEPTH       = 8,    // 2 to 16
    parameter CLASSES     = 10,   // 2 to 256
    parameter MAX_SAMPLES = 4096  // 2 to 65536
) (
    input  wire       clk,
    input  wire       rst,  // synchronous
    input  wire [7:0] s_axis_tdata,
    input  wire       s_axis_tlast,
    input  wire       s_axis_tvalid,
    output wire       s_axis_tready,
    output wire [7:0] m_axis_tdata,
    output wire       m_axis_tlast,
    output wire       m_axis_tvalid,
    input  wire       m_axis_tready
);
    localparam NODE = $clog2(DEPTH), LABEL = $clog2(CLASSES), INDEX = $clog2(MAX_SAMPLES);
    localparam SWEEP = LABEL + DEPTH > NODE + 8 ? LABEL + DEPTH : NODE + 8;

    localparam [2:0] OK = 0, TOO_MANY_RECORDS = 2, TOO_MANY_CLASSES = 3, TOO_MANY_ATTRIBUTES = 4,
        MALFORMED = 5;
    localparam [3:0] CLEAR = 0, HEADER = 1, THRESHOLDS = 2, LABELS = 3, CODES = 4, DISCARD = 5,
        UPDATE = 6, PLAN = 7, AIM = 8, OPEN = 9, READ = 10, MOVE = 11, CHOOSE = 12, ANSWER = 13;
    // A threshold's walks: to its lowest candidate, through all, back, and later to the best.
    localparam [1:0] DOWN = 0, ACROSS = 1, BACK = 2, COMMIT = 3;

    // Yosys 0.72 stops on an assertion if it tries to recode these states.
    (* fsm_encoding = "none" *)
    reg [3:0] state;
    reg [2:0] status;
    reg [1:0] walk;
    reg [SWEEP:0] sweep;  // counts the addresses cleared, then the header's bytes from 1
    reg [NODE-1:0] node, last_node;
    reg [7:0] range, home, lowest, highest, target;
    reg [15:0] updates;
    reg [8*DEPTH-1:0] thresholds, chosen;
    reg [DEPTH-1:0] in_use;
    reg [INDEX:0] samples;
    reg [INDEX-1:0] cursor;
    reg moved;  // whether this update has changed a threshold

    wire beat = s_axis_tvalid && s_axis_tready, at_last_node = node == last_node;
    wire [NODE-1:0] next_node = at_last_node ? {NODE{1'b0}} : node + 1'b1;
    wire [7:0] threshold = thresholds[8*node+:8];
    wire [7:0] stepped = threshold + (target > threshold ? 8'd1 : 8'd255);
    wire [8:0] below = {1'b0, threshold} - {1'b0, range}, above = {1'b0, threshold} + {1'b0, range};
    assign s_axis_tready = state >= HEADER && state <= DISCARD;

    wire listed, sent;
    wire [INDEX-1:0] first, next;
    wire [LABEL-1:0] label;
    wire [8*DEPTH-1:0] codes;
    wire [8:0] judged;
    wire [7:0] best;
    // A step passes the code that is the higher of its two thresholds.
    wire [7:0] code = state == CLEAR ? sweep[7:0] : s_axis_tready ? s_axis_tdata
                    : target > threshold ? stepped : threshold;
    ferns_purity_samples #(.DEPTH(DEPTH), .LABEL(LABEL), .MAX_SAMPLES(MAX_SAMPLES)) store (
        .clk(clk), .node(state == CLEAR ? sweep[8+:NODE] : node), .code(code),
        .clear(state == CLEAR), .write_code(beat && state == CODES),
        .write_label(beat && state == LABELS), .written(samples[INDEX-1:0]), .listed(listed),
        .first(first), .sample(cursor), .label(label), .codes(codes), .next(next)
    );

    task refuse(input [2:0] reason);
        {status, state} <= {reason, s_axis_tlast ? ANSWER : DISCARD};
    endtask

    // A packet may end only after a whole sample, or after the thresholds.
    task read_on(input [3:0] then, input may_end);
        if (!s_axis_tlast) state <= then;
        else if (may_end) state <= UPDATE;
        else refuse(MALFORMED);
    endtask

    wire [7:0] new_threshold = state == THRESHOLDS ? s_axis_tdata : stepped;
    wire set_threshold = state == THRESHOLDS && beat || state == OPEN && !listed
                      || state == MOVE && next == cursor;

    integer d;
    always @(posedge clk) begin
        for (d = 0; d < DEPTH; d = d + 1)
            if (node == d[NODE-1:0]) begin
                if (set_threshold) thresholds[8*d+:8] <= new_threshold;
                if (state == THRESHOLDS) in_use[d] <= 1'b1;
                if (state == CHOOSE) chosen[8*d+:8] <= lowest + best;
            end
        case (state)
            CLEAR: begin
                {node, thresholds, in_use, samples} <= 0;
                {status, moved} <= {OK, 1'b1};
                sweep <= sweep + 1'b1;
                // The leaves' purities are cleared through the divider, so go on past the end.
                if (sweep[SWEEP] && sweep[6]) state <= HEADER;
            end
            HEADER:
            if (beat) begin
                sweep <= sweep + 1'b1;
                {updates, range} <= {s_axis_tdata, updates};
                if (sweep[1:0] == 1) last_node <= s_axis_tdata[NODE-1:0] - 1'b1;
                if (sweep[1:0] == 1 && s_axis_tdata > DEPTH[7:0]) refuse(TOO_MANY_ATTRIBUTES);
                else if (sweep[1:0] == 1 && s_axis_tdata == 0) refuse(MALFORMED);
                else read_on(sweep[1:0] == 0 ? THRESHOLDS : HEADER, 1'b0);
            end
            THRESHOLDS, CODES:
            if (beat) begin
                node <= next_node;
                if (state == CODES && at_last_node)
                    {cursor, samples} <= {samples[INDEX-1:0], samples + 1'b1};
                read_on(at_last_node ? LABELS : state, at_last_node);
            end
            LABELS:
            if (beat) begin
                if (samples == MAX_SAMPLES[INDEX:0]) refuse(TOO_MANY_RECORDS);
                else if ({1'b0, s_axis_tdata} >= CLASSES[8:0]) refuse(TOO_MANY_CLASSES);
                else read_on(CODES, 1'b0);
            end
            DISCARD: if (beat && s_axis_tlast) state <= ANSWER;
            UPDATE: begin
                // After an update that moves nothing, every later one would do the same.
                {updates, moved, walk} <= {updates - 1'b1, 1'b0, DOWN};
                state <= updates == 0 || !moved ? ANSWER : PLAN;
            end
            PLAN: begin
                home    <= threshold;
                lowest  <= below[8] ? 8'd0 : below[7:0];
                highest <= above[8] ? 8'd255 : above[7:0];
                target  <= walk == COMMIT ? chosen[8*node+:8] : below[8] ? 8'd0 : below[7:0];
                state   <= AIM;
            end
            AIM:
            if (threshold != target) state <= OPEN;
            else if (walk == DOWN) {walk, target} <= {ACROSS, highest};
            else if (walk == ACROSS) {walk, target} <= {BACK, home};
            else if (walk == BACK) state <= CHOOSE;
            else begin
                if (threshold != home) moved <= 1'b1;
                {node, state} <= {next_node, at_last_node ? UPDATE : PLAN};
            end
            OPEN: {cursor, state} <= {first, listed ? READ : AIM};
            READ: state <= MOVE;
            MOVE: {cursor, state} <= {next, next == cursor ? AIM : READ};
            CHOOSE:
            if (judged > {1'b0, highest - lowest})
                {node, walk, state} <= {next_node, at_last_node ? COMMIT : DOWN, PLAN};
            default: if (sent) {state, sweep} <= {CLEAR, {SWEEP + 1{1'b0}}};
        endcase
        if (rst) {state, sweep} <= {CLEAR, {SWEEP + 1{1'b0}}};
    end

    // A new sample enters its leaf. One that moves leaves its leaf, and enters the sibling next.
    localparam [DEPTH-1:0] ROOT = 1;
    reg [2:1] arrived;  // by stage
    reg [LABEL+DEPTH-1:0] address;
    reg change, remove, judge;
    integer i;
    always @(posedge clk) begin
        arrived <= {arrived[1], beat && state == CODES && at_last_node};
        change  <= arrived[2] || state == MOVE || remove;
        remove  <= state == MOVE;
        judge   <= state == AIM && walk == ACROSS;
        address[DEPTH+:LABEL] <= label;
        for (i = 0; i < DEPTH; i = i + 1)
            address[i] <= in_use[i] && codes[8*i+:8] > thresholds[8*i+:8];
        if (remove) address <= address ^ {{LABEL{1'b0}}, ROOT << node};
        if (state == CLEAR) address <= sweep[LABEL+DEPTH-1:0];
    end

    ferns_purity_score #(.DEPTH(DEPTH), .CLASSES(CLASSES), .MAX_SAMPLES(MAX_SAMPLES)) score (
        .clk(clk), .clear(state == CLEAR), .change(change), .remove(remove), .address(address),
        .judge(judge), .restart(state == PLAN), .judged(judged), .best(best)
    );

    wire [63:0] build = {MAX_SAMPLES[31:0], CLASSES[15:0], DEPTH[7:0], "P"};
    ferns_reply #(.BYTES(9 + DEPTH)) reply (
        .clk(clk), .send(state == ANSWER), .word({thresholds, build, 5'd0, status}), .sent(sent),
        .m_axis_tdata(m_axis_tdata), .m_axis_tlast(m_axis_tlast), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready)
    );
endmodule

`default_nettype wire
