// The split with the least Gini impurity: reads a job, runs it through the units, and answers.
// The module that instantiates this one describes both packets.
`default_nettype none

module ferns_gini_search #(
    parameter UNITS       = 16,       // attributes searched at once, 1 to 128
    parameter CLASSES     = 2,        // 2 to 256
    parameter MAX_RECORDS = 1048576,  // 4 to 2^24
    parameter SERIAL      = 0,        // 1: no hard multipliers, and a beat every 2 BITS clocks
    parameter BYTES       = (UNITS * ($clog2(CLASSES) + 1) + 7) / 8  // in a beat; leave it
) (
    input  wire               clk,
    input  wire               rst,  // synchronous
    input  wire [8*BYTES-1:0] s_axis_tdata,
    input  wire               s_axis_tlast,
    input  wire               s_axis_tvalid,
    output wire               s_axis_tready,
    output wire [        7:0] m_axis_tdata,
    output wire               m_axis_tlast,
    output wire               m_axis_tvalid,
    input  wire               m_axis_tready
);
    localparam BITS = $clog2(MAX_RECORDS + 1), LANES = UNITS * ($clog2(CLASSES) + 1);
    localparam FIELD_BEATS = (BYTES + 3) / BYTES, FIELD = 8 * BYTES * FIELD_BEATS;
    // Steps for a record to pass the units, and for the running bests to agree.
    localparam MULTIPLY = SERIAL != 0 ? 1 : 6, SLOTS = MULTIPLY + 2;
    localparam DRAIN = $clog2(UNITS) + (CLASSES == 2 ? 5 + 2 * MULTIPLY : 4) + SLOTS * SLOTS + 2;

    localparam [2:0] OK = 0, NO_SPLIT = 1, TOO_MANY_RECORDS = 2, TOO_MANY_CLASSES = 3,
        TOO_MANY_ATTRIBUTES = 4, MALFORMED = 5;
    localparam [2:0] FLUSH = 0, HEADER = 1, STORE = 2, SETUP = 3, RECORDS = 4, DISCARD = 5,
        FINISH = 6, ANSWER = 7;

    // Everything but the answer moves only when `step` is high.
    wire step;
    generate
        if (SERIAL != 0) begin : paced
            reg [6:0] pause;  // counts down to -1
            always @(posedge clk) pause <= rst || step ? {BITS[5:0] - 1'b1, 1'b0} : pause - 1'b1;
            assign step = pause[6];
        end else begin : full_speed
            assign step = 1'b1;
        end
    endgenerate

    // Yosys 0.72 stops on an assertion if it tries to recode these states.
    (* fsm_encoding = "none" *)
    reg [2:0] state;
    reg [2:0] fault;
    reg [6:0] timer;
    reg [FIELD-1:0] field;
    reg [1:0] field_beat;
    reg [8:0] classes, stored;  // the job's classes, and the totals read so far
    reg counted;  // whether the first field has been read
    reg ended;  // whether tlast has come
    reg [CLASSES*BITS-1:0] totals;
    reg [BITS:0] sum;
    reg [BITS-1:0] remaining;  // in this run
    reg [LANES-1:0] lanes;
    reg in_valid, in_last, clear;

    wire [BITS-1:0] records = sum[BITS-1:0];
    wire [FIELD+8*BYTES-1:0] shifted = {s_axis_tdata, field};
    wire unused_shifted_out = |shifted[8*BYTES-1:0];
    wire huge = field[FIELD-1:BITS] != 0, crowded = sum > MAX_RECORDS[BITS:0];
    wire beat = s_axis_tvalid && s_axis_tready, run_ends = remaining == 1;
    wire sent;
    assign s_axis_tready =
        step && (state == HEADER || state == DISCARD || state == RECORDS && !in_last);

    task refuse(input [2:0] reason);
        {fault, state} <= {reason, ended ? FINISH : DISCARD};
    endtask

    integer c;
    always @(posedge clk) begin
        if (step) begin
            lanes    <= s_axis_tdata[LANES-1:0];
            in_valid <= state == RECORDS && beat;
            in_last  <= state == RECORDS && beat && run_ends;
            clear    <= state < SETUP || state == SETUP && timer != SLOTS[6:0];
            timer    <= state == FLUSH || state == SETUP || state == FINISH ? timer + 1'b1 : 7'd0;
            if (beat) ended <= s_axis_tlast;
            case (state)
                FLUSH: if (timer == DRAIN[6:0]) state <= HEADER;
                HEADER:
                if (beat) begin
                    field <= shifted[8*BYTES+:FIELD];
                    field_beat <= field_beat + 1'b1;
                    if (field_beat == FIELD_BEATS[1:0] - 1'b1) state <= STORE;
                    else if (s_axis_tlast) {fault, state} <= {MALFORMED, FINISH};
                end
                STORE: begin
                    {field_beat, counted} <= 3'b001;
                    if (!counted) classes <= field[8:0];
                    else {stored, sum} <= {stored + 1'b1, sum + {1'b0, field[BITS-1:0]}};
                    for (c = 0; c < CLASSES; c = c + 1)
                        if (counted && stored == c[8:0]) totals[c*BITS+:BITS] <= field[BITS-1:0];
                    if (!counted && (field[FIELD-1:9] != 0 || field[8:0] > CLASSES[8:0]))
                        refuse(TOO_MANY_CLASSES);
                    else if (counted && (huge || crowded)) refuse(TOO_MANY_RECORDS);
                    else if (!counted && field[8:0] == 0) refuse(MALFORMED);
                    else if (counted && stored + 1'b1 == classes) state <= SETUP;
                    else if (ended) refuse(MALFORMED);
                    else state <= HEADER;
                end
                SETUP: begin
                    remaining <= records;
                    if (crowded) refuse(TOO_MANY_RECORDS);
                    else if (ended || records == 0) refuse(MALFORMED);
                    else if (timer == SLOTS[6:0]) state <= RECORDS;
                end
                RECORDS:
                if (beat) begin
                    remaining <= run_ends ? records : remaining - 1'b1;
                    if (s_axis_tlast) {fault, state} <= {run_ends ? OK : MALFORMED, FINISH};
                end
                DISCARD: if (beat && s_axis_tlast) state <= FINISH;
                FINISH: if (timer == DRAIN[6:0]) state <= ANSWER;
                default: ;
            endcase
        end
        if (sent) state <= HEADER;
        if (state == FLUSH || state == ANSWER) {field_beat, counted, stored, totals, sum} <= 0;
        if (rst) {state, timer} <= {FLUSH, 7'd0};
    end

    wire out_valid, out_last, marked;
    wire [3*BITS:0] numerator;
    wire [7:0] unit;
    generate
        if (CLASSES == 2) begin : two_classes
            ferns_gini_binary #(.UNITS(UNITS), .BITS(BITS), .MULTIPLY(MULTIPLY)) units (
                .clk(clk), .step(step), .clear(clear), .records(records), .totals(totals),
                .in_valid(in_valid), .in_last(in_last), .lanes(lanes), .out_valid(out_valid),
                .out_last(out_last), .marked(marked), .numerator(numerator), .unit(unit)
            );
        end else begin : more_classes
            ferns_gini_multiclass #(
                .UNITS(UNITS), .CLASSES(CLASSES), .BITS(BITS), .MULTIPLY(MULTIPLY)
            ) units (
                .clk(clk), .step(step), .clear(clear), .forget(!counted),
                .total_valid(state == STORE && counted), .total(field[BITS-1:0]), .records(records),
                .totals(totals), .in_valid(in_valid), .in_last(in_last), .lanes(lanes),
                .out_valid(out_valid), .out_last(out_last), .marked(marked), .numerator(numerator),
                .unit(unit)
            );
        end
    endgenerate

    // What goes with the units' output: its position n0, n0 n1, and the run's first attribute.
    reg [BITS-1:0] position;
    reg [2*BITS-3:0] denominator;
    reg [BITS:0] slope;  // signed
    reg [16:0] first_attribute;
    reg miscounted, overrun;
    wire [BITS-1:0] others = records - 1'b1;
    wire [16:0] attribute = first_attribute + {9'd0, unit};
    always @(posedge clk)
        if (step) begin
            if (clear || out_last) begin
                position    <= 1;
                denominator <= {{BITS - 2{1'b0}}, others};
                slope       <= {1'b0, records} - {{BITS - 1{1'b0}}, 2'd3};
            end else if (out_valid) begin
                position    <= position + 1'b1;
                denominator <= denominator + {{BITS - 2{slope[BITS]}}, slope[BITS-1:0]};
                slope       <= slope - {{BITS - 1{1'b0}}, 2'd2};
            end
            if (out_last && !first_attribute[16]) first_attribute <= first_attribute + UNITS[16:0];
            // With every record on the left, the numerator is 0 only if the totals were right.
            if (marked && out_last && numerator != 0) miscounted <= 1'b1;
            if (marked && attribute[16]) overrun <= 1'b1;
            if (clear) {first_attribute, miscounted, overrun} <= 0;
        end

    wire [BITS-1:0] best_position;
    wire [15:0] best_attribute;
    ferns_gini_best #(
        .TOP_BITS(3 * BITS - 2), .BOTTOM_BITS(2 * BITS - 2), .TAG_BITS(BITS + 16),
        .MULTIPLY(MULTIPLY)
    ) running (
        .clk(clk), .step(step), .clear(clear), .offer(marked && !out_last),
        .top(numerator[3*BITS-3:0]), .bottom(denominator), .tag({position, attribute[15:0]}),
        .best_tag({best_position, best_attribute})
    );

    reg [2:0] status;
    reg [BITS+15:0] split;
    wire [2:0] verdict = fault != OK ? fault : overrun ? TOO_MANY_ATTRIBUTES
                       : miscounted ? MALFORMED : &best_position ? NO_SPLIT : OK;
    always @(posedge clk)
        if (state != ANSWER) begin
            status <= verdict;
            split  <= status == OK ? {best_position, best_attribute} : 0;
        end

    wire [63:0] build = {MAX_RECORDS[31:0], CLASSES[15:0], UNITS[7:0], "G"};
    ferns_reply #(.BYTES(15)) reply (
        .clk(clk), .send(state == ANSWER), .word({{32 - BITS{1'b0}}, split, build, 5'd0, status}),
        .sent(sent), .m_axis_tdata(m_axis_tdata), .m_axis_tlast(m_axis_tlast),
        .m_axis_tvalid(m_axis_tvalid), .m_axis_tready(m_axis_tready)
    );
endmodule

`default_nettype wire
