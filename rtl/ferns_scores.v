// Turns the counters of ferns_counts into scores, by Horner's rule: a class has `bits` counters,
// the weightiest first, and then its sum is doubled up to step `steps` and its bias is added.
//
// A first pass finds the winner; the lowest index wins a tie. A second gives the scores one by one.
`default_nettype none

module ferns_scores #(
    parameter LANES      = 8,  // a power of two
    parameter ROW_SLICES = 256,
    parameter COUNT_BITS = 10,
    parameter CLASS_BITS = 10
) (
    input  wire                          clk,
    input  wire                          rst,  // synchronous
    input  wire                          start,
    input  wire [CLASS_BITS-1:0]         last_class,
    input  wire [4:0]                    bits,
    input  wire [4:0]                    steps,  // at least 1

    output wire [$clog2(ROW_SLICES)-1:0] slice,
    input  wire [LANES*COUNT_BITS-1:0]   counts,  // of `slice`, a clock later
    output reg  [CLASS_BITS-1:0]         bias_class,
    input  wire [31:0]                   bias,    // of `bias_class`, a clock later

    output reg  [CLASS_BITS-1:0]         winner,
    output reg  [31:0]                   score,
    output wire                          score_last,
    output reg                           score_valid,
    input  wire                          score_ready
);
    localparam LANE_BITS = $clog2(LANES), SLICE_BITS = $clog2(ROW_SLICES);

    reg stepping, second_pass;
    reg [4:0] step;
    reg [CLASS_BITS-1:0] stepped_class, scored_class;
    reg [SLICE_BITS+LANE_BITS-1:0] counter;
    reg [LANE_BITS-1:0] lane;
    reg [COUNT_BITS-1:0] count;
    reg [31:0] not_best;  // inverted, since a carry chain compares by adding the inverse
    reg counts_1, pass_done, higher, pausing;
    // Bit n of each belongs to the step in stage n: counters, count, score, comparison.
    reg [2:1] valid, opens;
    reg [4:1] closes, last;

    wire closing = step == steps, counting = step < bits;
    wire [32:0] lead = {score[31], score} + {not_best[31], not_best};  // score - best - 1
    wire unused = &{1'b0, lead[31:0]};
    assign slice = counter[LANE_BITS+:SLICE_BITS];
    assign score_last = last[3];

    always @(posedge clk) begin
        if (stepping) begin
            step <= closing ? 5'd0 : step + 1'b1;
            if (counting) counter <= counter + 1'b1;
            if (closing) begin
                stepped_class <= stepped_class + 1'b1;
                bias_class <= stepped_class;
                stepping <= 1'b0;
            end
        end
        pausing <= stepping && closing && !second_pass && stepped_class != last_class;
        if (pausing) stepping <= 1'b1;
        valid <= {valid[1], stepping};
        opens <= {opens[1], step == 0};
        closes <= {closes[3] && !second_pass, closes[2:1], stepping && closing};
        last[2:1] <= {last[1], stepped_class == last_class};
        {lane, counts_1} <= {counter[LANE_BITS-1:0], counting};
        count <= counts_1 ? counts[lane*COUNT_BITS+:COUNT_BITS] : 0;

        if (valid[2]) begin
            score <= (opens[2] ? 32'd0 : closes[2] ? score : score << 1)
                + (closes[2] ? bias : {{32 - COUNT_BITS{1'b0}}, count});
            last[3] <= last[2];
        end

        // A score is compared in one clock and kept in the next, while the steps pause for one.
        higher <= !lead[32];
        last[4] <= last[3];
        pass_done <= closes[4] && last[4];
        if (closes[4]) begin
            if (higher) {not_best, winner} <= {~score, scored_class};
            scored_class <= scored_class + 1'b1;
        end
        if (closes[3] && second_pass) score_valid <= 1'b1;
        if (score_valid && score_ready) {score_valid, stepping} <= {1'b0, !score_last};

        if (start || pass_done) begin
            {stepping, second_pass} <= {1'b1, pass_done};
            {step, stepped_class, scored_class, counter} <= 0;
        end
        if (start) {not_best, winner} <= {~32'h8000_0000, {CLASS_BITS{1'b0}}};
        if (rst) {stepping, pausing, closes, pass_done, score_valid} <= 0;
    end
endmodule

`default_nettype wire
