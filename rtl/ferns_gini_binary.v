// Gini units for two classes, and the choice among them at each position.
//
// Of N records, A have class 1. A split with n0 records on the left, L of them of class 1, and n1
// on the right is the better the higher L^2 / n0 + (A - L)^2 / n1 is. All units are at the same
// position, where that is a parabola in L about n0 A / N. So a unit is a mere counter, the winner
// has the highest or the lowest count, and the multipliers are shared.
`default_nettype none

module ferns_gini_binary #(
    parameter UNITS  = 16,
    parameter BITS   = 21,  // of a count of records
    parameter SERIAL = 0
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
    localparam LEVELS = $clog2(UNITS), MULTIPLY = SERIAL != 0 ? 1 : 5;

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
                else if (in_valid && lanes[2*u]) counts[u*BITS+:BITS] <= counts[u*BITS+:BITS] + 1'b1;
            end
        end

    wire any, unused_any;
    wire [BITS-1:0] most, fewest;
    wire [7:0] most_unit, fewest_unit;
    ferns_gini_pick #(UNITS, BITS, 0) highest (clk, step, marks, counts, any, most, most_unit);
    ferns_gini_pick #(UNITS, BITS, 1) lowest (
        clk, step, marks, counts, unused_any, fewest, fewest_unit
    );

    // The vertex n0 A / N is whole + rest / N, in step with the trees' outputs.
    wire vertex_valid, vertex_last, picked_valid, picked_last;
    generate
        if (LEVELS == 0) begin : at_once
            assign {vertex_valid, vertex_last} = {in_valid, in_last};
        end else begin : later
            ferns_delay #(2, LEVELS) trees (
                clk, step, {in_valid, in_last}, {vertex_valid, vertex_last}
            );
        end
    endgenerate
    ferns_delay #(2, 1) vertex (
        clk, step, {vertex_valid, vertex_last}, {picked_valid, picked_last}
    );

    reg  [BITS-1:0] whole, rest;
    wire [  BITS:0] carried = {1'b0, rest} - {1'b0, zeros};
    always @(posedge clk)
        if (step) begin
            if (clear || picked_last) {whole, rest} <= 0;
            else if (vertex_valid && carried[BITS]) rest <= rest + ones;
            else if (vertex_valid) {whole, rest} <= {whole + 1'b1, carried[BITS-1:0]};
        end

    // The count farther from the vertex wins. Twice their sum is compared with four times the
    // vertex, of which the last bit says only that something was rounded off.
    reg [BITS+2:0] middle, pivot;
    reg [BITS+7:0] high, low;
    reg [BITS-1:0] left, right, chosen;
    reg [7:0] chosen_unit;
    wire [BITS+1:0] past_half = {1'b0, rest, 1'b0} - {2'b0, records};
    wire [BITS+3:0] lean = {1'b0, pivot} - {1'b0, middle};
    always @(posedge clk)
        if (step) begin
            middle <= {{1'b0, most} + {1'b0, fewest}, 1'b0, most_unit < fewest_unit};
            pivot <= {whole, !past_half[BITS+1], rest != 0 && {rest, 1'b0} != {1'b0, records}, 1'b0};
            {high, low} <= {most, most_unit, fewest, fewest_unit};
            {chosen, chosen_unit} <= lean[BITS+3] ? high : low;
            {left, right} <= {chosen, ones - chosen};
        end

    // L^2 n1 + (A - L)^2 n0.
    wire [2*BITS-1:0] left_square, right_square;
    wire [3*BITS-1:0] left_part, right_part;
    wire square_valid, square_last, part_valid, part_last, part_marked;
    wire [7:0] part_unit;
    reg [BITS-1:0] n0, n1;
    ferns_multiplier #(BITS, BITS, SERIAL) square_left (clk, step, left, left, left_square);
    ferns_multiplier #(BITS, BITS, SERIAL) square_right (clk, step, right, right, right_square);
    ferns_multiplier #(2 * BITS, BITS, SERIAL) weigh_left (clk, step, left_square, n1, left_part);
    ferns_multiplier #(2 * BITS, BITS, SERIAL) weigh_right (clk, step, right_square, n0, right_part);

    ferns_delay #(2, 3 + MULTIPLY) squares (
        clk, step, {picked_valid, picked_last}, {square_valid, square_last}
    );
    ferns_delay #(2, MULTIPLY) parts (
        clk, step, {square_valid, square_last}, {part_valid, part_last}
    );
    ferns_delay #(1, 3 + 2 * MULTIPLY) any_mark (clk, step, any, part_marked);
    ferns_delay #(8, 1 + 2 * MULTIPLY) winner (clk, step, chosen_unit, part_unit);

    always @(posedge clk)
        if (step) begin
            if (clear || square_last) {n0, n1} <= {{BITS - 1{1'b0}}, 1'b1, records - 1'b1};
            else if (square_valid) {n0, n1} <= {n0 + 1'b1, n1 - 1'b1};
            numerator <= {1'b0, left_part} + {1'b0, right_part};
            {out_valid, out_last, marked, unit} <= {part_valid, part_last, part_marked, part_unit};
        end
endmodule

`default_nettype wire
