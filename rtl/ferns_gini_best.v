// The running best: the highest fraction so far, compared exactly, or of equals the lowest tag.
//
// A comparison takes SLOTS = MULTIPLY + 2 steps, so that many bests go round, each meeting
// every SLOTS-th offer. In a step with no offer a best meets its neighbour instead, and after
// SLOTS^2 such steps they are all the same.
`default_nettype none

module ferns_gini_best #(
    parameter TOP_BITS    = 61,
    parameter BOTTOM_BITS = 40,
    parameter TAG_BITS    = 37,
    parameter MULTIPLY    = 6    // steps in a multiplier
) (
    input  wire                   clk,
    input  wire                   step,
    input  wire                   clear,  // hold it for SLOTS steps
    input  wire                   offer,
    input  wire [   TOP_BITS-1:0] top,
    input  wire [BOTTOM_BITS-1:0] bottom,
    input  wire [   TAG_BITS-1:0] tag,
    output wire [   TAG_BITS-1:0] best_tag  // all ones until there is an offer
);
    localparam FRACTION = TOP_BITS + BOTTOM_BITS, ENTRY = FRACTION + TAG_BITS;
    // 0 / 0 ties with every fraction, and then loses by its tag.
    localparam [ENTRY-1:0] NONE = {{FRACTION{1'b0}}, {TAG_BITS{1'b1}}};

    reg [ENTRY-1:0] best, rival;
    wire [TOP_BITS-1:0] best_top, rival_top;
    wire [BOTTOM_BITS-1:0] best_bottom, rival_bottom;
    wire [TAG_BITS-1:0] rival_tag;
    assign {best_top, best_bottom, best_tag} = best;
    assign {rival_top, rival_bottom, rival_tag} = rival;

    wire [FRACTION-1:0] best_cross, rival_cross;
    ferns_multiplier #(.A_BITS(TOP_BITS), .B_BITS(BOTTOM_BITS), .STEPS(MULTIPLY)) for_best (
        .clk(clk), .step(step), .a(best_top), .b(rival_bottom), .product(best_cross)
    );
    ferns_multiplier #(.A_BITS(TOP_BITS), .B_BITS(BOTTOM_BITS), .STEPS(MULTIPLY)) for_rival (
        .clk(clk), .step(step), .a(rival_top), .b(best_bottom), .product(rival_cross)
    );

    wire [TAG_BITS:0] tag_gap = {1'b0, rival_tag} - {1'b0, best_tag};
    wire rival_first;
    wire [ENTRY-1:0] old_best, old_rival;
    ferns_delay #(.WIDTH(1), .STEPS(MULTIPLY)) order (
        .clk(clk), .step(step), .in(tag_gap[TAG_BITS]), .out(rival_first)
    );
    ferns_delay #(.WIDTH(2 * ENTRY), .STEPS(MULTIPLY + 1)) ring (
        .clk(clk), .step(step), .in({best, rival}), .out({old_best, old_rival})
    );

    wire [FRACTION+1:0] gap = {1'b0, best_cross, 1'b0} - {1'b0, rival_cross, rival_first};
    reg rival_wins;
    always @(posedge clk)
        if (step) begin
            rival_wins <= gap[FRACTION+1];
            best <= clear ? NONE : rival_wins ? old_rival : old_best;
            rival <= clear ? NONE : offer ? {top, bottom, tag} : best;
        end
endmodule

`default_nettype wire
