// Gini units for two classes, and the choice among them at each position.
//
// Of N records, A have class 1. A split with n0 records on the left, L of them of class 1, and n1
// on the right is the better the higher L^2 / n0 + (A - L)^2 / n1 is. All units are at the same
// position, where that is a parabola in L about n0 A / N. So a unit is a mere counter, the winner
// has the highest or the lowest count, and the multipliers are shared.
`default_nettype none

module ferns_gini_binary #(
    parameter UNITS    = 16,
    parameter BITS     = 21,  // of a count of records
    parameter MULTIPLY = 6    // steps in a multiplier
) (
    input  wire               clk,
    input  wire               step,
    input  wire               clear,
    input  wire [   BITS-1:0] records,
    input  wire [ 2*BITS-1:0] totals,
    input  wire               in_valid,
    input  wire               in_last,    // of a run; an idle step follows
    input  wire [2*UNITS-1:0] lanes,      // {mark, class} for each unit
    output reg                out_valid,
    output reg                out_last,
    output reg                marked,     // whether any unit may split here
    output reg  [   3*BITS:0] numerator,  // the winner's score, times n0 n1
    output reg  [        7:0] unit
);
    // The steps from a record's arrival to the outputs of the trees and of the multipliers.
    localparam PICKED = 1 + $clog2(UNITS);
    localparam SQUARED = PICKED + 3 + MULTIPLY, WEIGHED = SQUARED + MULTIPLY;

    reg [WEIGHED:1] was_valid, was_last;
    wire [WEIGHED:0] valid = {was_valid, in_valid}, last = {was_last, in_last};
    always @(posedge clk)
        if (step) {was_valid, was_last} <= {valid[WEIGHED-1:0], last[WEIGHED-1:0]};

    wire [BITS-1:0] zeros = totals[0+:BITS], ones = totals[BITS+:BITS];

    // The units.
    reg  [UNITS*BITS-1:0] counts;
    reg  [     UNITS-1:0] marks;
    reg                   restart;

    integer u;
    always @(posedge clk)
        if (step) begin
            restart <= clear || in_last;
            for (u = 0; u < UNITS; u = u + 1) begin
                marks[u] <= in_valid && lanes[2*u+1];
                if (restart) counts[u*BITS+:BITS] <= 0;
                else if (in_valid && lanes[2*u])
                    counts[u*BITS+:BITS] <= counts[u*BITS+:BITS] + 1'b1;
            end
        end

    wire any, unused_any;
    wire [BITS-1:0] most, fewest;
    wire [7:0] most_unit, fewest_unit;
    ferns_gini_pick #(.UNITS(UNITS), .KEY_BITS(BITS), .LOWEST(0)) highest (
        .clk(clk), .step(step), .marks(marks), .keys(counts), .marked(any), .key(most),
        .unit(most_unit)
    );
    ferns_gini_pick #(.UNITS(UNITS), .KEY_BITS(BITS), .LOWEST(1)) lowest (
        .clk(clk), .step(step), .marks(marks), .keys(counts), .marked(unused_any), .key(fewest),
        .unit(fewest_unit)
    );

    // The vertex n0 A / N is whole + rest / N, in step with the trees' outputs.
    reg  [BITS-1:0] whole, rest;
    wire [  BITS:0] carried = {1'b0, rest} - {1'b0, zeros};
    always @(posedge clk)
        if (step) begin
            if (clear || last[PICKED]) {whole, rest} <= 0;
            else if (valid[PICKED-1] && carried[BITS]) rest <= rest + ones;
            else if (valid[PICKED-1]) {whole, rest} <= {whole + 1'b1, carried[BITS-1:0]};
        end

    // The count farther from the vertex wins. Twice their sum is compared with four times the
    // vertex, of which the last bit says only that something was rounded off. One bit lower, the
    // order of the two units settles a tie.
    reg [BITS+2:0] middle, pivot;
    reg [BITS+7:0] high, low;
    reg [BITS-1:0] left, right, chosen;
    reg [7:0] chosen_unit;
    wire [BITS+1:0] past_half = {1'b0, rest, 1'b0} - {2'b0, records};
    wire inexact = rest != 0 && {rest, 1'b0} != {1'b0, records};
    wire [BITS+3:0] lean = {1'b0, pivot} - {1'b0, middle};
    always @(posedge clk)
        if (step) begin
            middle <= {{1'b0, most} + {1'b0, fewest}, 1'b0, most_unit < fewest_unit};
            pivot <= {whole, !past_half[BITS+1], inexact, 1'b0};
            {high, low} <= {most, most_unit, fewest, fewest_unit};
            {chosen, chosen_unit} <= lean[BITS+3] ? high : low;
            {left, right} <= {chosen, ones - chosen};
        end

    // L^2 n1 + (A - L)^2 n0.
    wire [2*BITS-1:0] left_square, right_square;
    wire [3*BITS-1:0] left_part, right_part;
    wire part_marked;
    wire [7:0] part_unit;
    reg [BITS-1:0] n0, n1;
    ferns_multiplier #(.A_BITS(BITS), .B_BITS(BITS), .STEPS(MULTIPLY)) square_left (
        .clk(clk), .step(step), .a(left), .b(left), .product(left_square)
    );
    ferns_multiplier #(.A_BITS(BITS), .B_BITS(BITS), .STEPS(MULTIPLY)) square_right (
        .clk(clk), .step(step), .a(right), .b(right), .product(right_square)
    );
    ferns_multiplier #(.A_BITS(2 * BITS), .B_BITS(BITS), .STEPS(MULTIPLY)) weigh_left (
        .clk(clk), .step(step), .a(left_square), .b(n1), .product(left_part)
    );
    ferns_multiplier #(.A_BITS(2 * BITS), .B_BITS(BITS), .STEPS(MULTIPLY)) weigh_right (
        .clk(clk), .step(step), .a(right_square), .b(n0), .product(right_part)
    );

    ferns_delay #(.WIDTH(1), .STEPS(WEIGHED - PICKED)) any_mark (
        .clk(clk), .step(step), .in(any), .out(part_marked)
    );
    ferns_delay #(.WIDTH(8), .STEPS(WEIGHED - PICKED - 2)) winner (
        .clk(clk), .step(step), .in(chosen_unit), .out(part_unit)
    );

    always @(posedge clk)
        if (step) begin
            if (clear || last[SQUARED]) {n0, n1} <= {{BITS - 1{1'b0}}, 1'b1, records - 1'b1};
            else if (valid[SQUARED]) {n0, n1} <= {n0 + 1'b1, n1 - 1'b1};
            numerator <= {1'b0, left_part} + {1'b0, right_part};
            {out_valid, out_last} <= {valid[WEIGHED], last[WEIGHED]};
            {marked, unit} <= {part_marked, part_unit};
        end
endmodule

`default_nettype wire
