// A knockout tournament, one round a clock. The lowest index wins a tie.
// The scores come out beside the winner, each with BASE added.
`default_nettype none

module ferns_argmax #(
    parameter COUNT       = 2,  // at least 2
    parameter WIDTH       = 1,  // bits in an unsigned total
    parameter SCORE_WIDTH = 8,  // bits in a signed score
    parameter BASE        = 0
) (
    input  wire                         clk,
    input  wire                         rst,  // synchronous
    input  wire                         enable,
    input  wire [COUNT*WIDTH-1:0]       totals,
    output wire [$clog2(COUNT)-1:0]     winner,
    output wire [COUNT*SCORE_WIDTH-1:0] scores
);
    localparam ROUNDS = $clog2(COUNT);
    localparam [31:0] OFFSET = BASE;

    genvar round, i;
    generate
        for (round = 0; round <= ROUNDS; round = round + 1) begin : rounds
            // Player i is the best of the classes from i << round on.
            for (i = 0; i << round < COUNT; i = i + 1) begin : players
                wire [WIDTH-1:0]  total;
                wire [ROUNDS-1:0] index;  // among those classes
                if (round == 0) begin : start
                    assign {total, index} = {totals[i*WIDTH+:WIDTH], {ROUNDS{1'b0}}};
                end else begin : match
                    localparam RIVAL = 2 * i + 1 << round - 1 < COUNT ? 2 * i + 1 : 2 * i;
                    localparam [ROUNDS-1:0] UPPER = 1 << round - 1;
                    wire [WIDTH-1:0] first = rounds[round-1].players[2*i].total;
                    wire [WIDTH-1:0] second = rounds[round-1].players[RIVAL].total;
                    reg  [WIDTH+ROUNDS-1:0] best;
                    always @(posedge clk)
                        if (enable)
                            best <= RIVAL != 2 * i && second > first
                                ? {second, rounds[round-1].players[RIVAL].index | UPPER}
                                : {first, rounds[round-1].players[2*i].index};
                    assign {total, index} = best;
                end
            end
        end

        for (i = 0; i < COUNT; i = i + 1) begin : delays
            wire [31:0] sum = {{32 - WIDTH{1'b0}}, totals[i*WIDTH+:WIDTH]} + OFFSET;
            reg  [ROUNDS*SCORE_WIDTH-1:0] delay;
            wire [(ROUNDS+1)*SCORE_WIDTH-1:0] line = {delay, sum[SCORE_WIDTH-1:0]};
            // The reset is needless, but it keeps the delay in flip-flops and out of LUTs.
            always @(posedge clk)
                if (rst) delay <= 0;
                else if (enable) delay <= line[ROUNDS*SCORE_WIDTH-1:0];
            assign scores[i*SCORE_WIDTH+:SCORE_WIDTH] = line[ROUNDS*SCORE_WIDTH+:SCORE_WIDTH];
            wire unused = &{1'b0, sum};
        end
    endgenerate

    assign winner = rounds[ROUNDS].players[0].index;
    wire unused_total = &{1'b0, rounds[ROUNDS].players[0].total};
endmodule

`default_nettype wire
