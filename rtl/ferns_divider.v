// An unsigned quotient each clock, rounded down, with a tag that travels beside it.
`default_nettype none

module ferns_divider #(
    parameter DIVISOR_BITS  = 13,
    parameter QUOTIENT_BITS = 29,  // the quotient must fit
    parameter TAG_BITS      = 1
) (
    input  wire                                  clk,
    input  wire [DIVISOR_BITS+QUOTIENT_BITS-1:0] dividend,
    input  wire [              DIVISOR_BITS-1:0] divisor,
    input  wire [                  TAG_BITS-1:0] in_tag,
    output wire [             QUOTIENT_BITS-1:0] quotient,  // QUOTIENT_BITS / 2 clocks later
    output wire [                  TAG_BITS-1:0] out_tag
);
    localparam WORD = DIVISOR_BITS + QUOTIENT_BITS;

    // Long division: the remainder is the top of the word, and the quotient enters at the bottom.
    genvar i;
    generate
        for (i = 0; i <= QUOTIENT_BITS; i = i + 1) begin : stage
            wire [        WORD-1:0] word;
            wire [DIVISOR_BITS-1:0] by;
            wire [    TAG_BITS-1:0] tag;
            if (i == 0) begin : first
                assign {word, by, tag} = {dividend, divisor, in_tag};
            end else begin : next
                wire [WORD-1:0] old = stage[i-1].word;
                // Between -by and by, so its top bit is its sign.
                wire [DIVISOR_BITS:0] gap = old[WORD-1:QUOTIENT_BITS-1] - {1'b0, stage[i-1].by};
                wire [WORD-1:0] shifted = gap[DIVISOR_BITS] ? {old[WORD-2:0], 1'b0}
                    : {gap[DIVISOR_BITS-1:0], old[QUOTIENT_BITS-2:0], 1'b1};
                // Two bits a clock halve the flip-flops.
                if (i % 2 == 0) begin : clocked
                    reg [WORD+DIVISOR_BITS+TAG_BITS-1:0] held;
                    always @(posedge clk) held <= {shifted, stage[i-1].by, stage[i-1].tag};
                    assign {word, by, tag} = held;
                end else begin : at_once
                    assign {word, by, tag} = {shifted, stage[i-1].by, stage[i-1].tag};
                end
            end
        end
    endgenerate

    assign quotient = stage[QUOTIENT_BITS].word[QUOTIENT_BITS-1:0];
    assign out_tag  = stage[QUOTIENT_BITS].tag;
    wire unused = |{stage[QUOTIENT_BITS].word, stage[QUOTIENT_BITS].by};
endmodule

`default_nettype wire
