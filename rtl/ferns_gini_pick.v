// The comparator tree: of the marked units, the one with the highest key, or the lowest.
// The first unit wins a tie. The answer comes $clog2(UNITS) steps later.
`default_nettype none

module ferns_gini_pick #(
    parameter UNITS    = 2,
    parameter KEY_BITS = 8,
    parameter LOWEST   = 0
) (
    input  wire                      clk,
    input  wire                      step,
    input  wire [         UNITS-1:0] marks,
    input  wire [UNITS*KEY_BITS-1:0] keys,
    output wire                      marked,  // whether any unit was
    output wire [      KEY_BITS-1:0] key,
    output wire [               7:0] unit
);
    localparam LEAVES = 1 << $clog2(UNITS);

    wire unused_by_one_unit = clk && step;

    // A heap: node n plays the winners of nodes 2n and 2n + 1 against each other.
    genvar n;
    generate
        for (n = 2 * LEAVES - 1; n > 0; n = n - 1) begin : node
            localparam FIRST = (n << ($clog2(LEAVES) + 1 - $clog2(n + 1))) - LEAVES;
            localparam SPAN = LEAVES >> ($clog2(n + 1) - 1);
            if (FIRST < UNITS) begin : used
                wire                mark;
                wire [KEY_BITS-1:0] value;
                wire [         7:0] index;
                if (n >= LEAVES) begin : leaf
                    assign {mark, value} = {marks[FIRST], keys[FIRST*KEY_BITS+:KEY_BITS]};
                    assign index = FIRST[7:0];
                end else begin : match
                    // Where the right half holds no unit, the left plays itself.
                    localparam L = 2 * n, R = FIRST + SPAN / 2 < UNITS ? L + 1 : L;
                    wire left_mark = node[L].used.mark, right_mark = node[R].used.mark;
                    wire [KEY_BITS-1:0] left = node[L].used.value, right = node[R].used.value;
                    // A borrow takes one carry chain; Yosys spends more on `<`.
                    wire [KEY_BITS:0] gap = LOWEST != 0 ? {1'b0, right} - {1'b0, left}
                                                        : {1'b0, left} - {1'b0, right};
                    wire right_wins = right_mark && (!left_mark || gap[KEY_BITS]);
                    reg [KEY_BITS+8:0] winner;
                    always @(posedge clk)
                        if (step)
                            winner <= right_wins ? {1'b1, right, node[R].used.index}
                                                 : {left_mark, left, node[L].used.index};
                    assign {mark, value, index} = winner;
                end
            end
        end
    endgenerate

    assign {marked, key, unit} = {node[1].used.mark, node[1].used.value, node[1].used.index};
endmodule

`default_nettype wire
