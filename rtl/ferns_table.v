// One fern's table: each bit of a row is a truth table of the fern's answers, and so one LUT.
`default_nettype none

module ferns_table #(
    parameter DEPTH = 1,
    parameter WIDTH = 1,                    // bits in a row
    parameter [(WIDTH<<DEPTH)-1:0] TRUTH = 0  // bit b of row r is at (b << DEPTH) + r
) (
    input  wire             clk,
    input  wire             enable,
    input  wire [DEPTH-1:0] leaf,
    output reg  [WIDTH-1:0] row
);
    wire [WIDTH-1:0] row_next;

    genvar b;
    generate
        for (b = 0; b < WIDTH; b = b + 1) begin : bits
            localparam [(1<<DEPTH)-1:0] COLUMN = TRUTH[b<<DEPTH+:1<<DEPTH];
            assign row_next[b] = COLUMN[leaf];
        end
    endgenerate

    always @(posedge clk) if (enable) row <= row_next;
endmodule

`default_nettype wire
