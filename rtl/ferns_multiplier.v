// An unsigned product each step, pipelined by hand, since open tools do not retime wide ones.
`default_nettype none

module ferns_multiplier #(
    parameter A_BITS = 18,
    parameter B_BITS = 18,  // 2 to 54
    parameter STEPS  = 6    // until it is ready: 6, or 1 to shift and add, for which a step must
                            // last more than B_BITS clocks
) (
    input  wire                     clk,
    input  wire                     step,
    input  wire [       A_BITS-1:0] a,
    input  wire [       B_BITS-1:0] b,
    output wire [A_BITS+B_BITS-1:0] product
);
    localparam LIMB = 18;  // of the hard multipliers
    localparam A_LIMBS = (A_BITS + LIMB - 1) / LIMB;
    localparam ROW = (A_LIMBS + 1) * LIMB;

    generate
        if (STEPS == 1) begin : serial
            reg  [A_BITS-1:0] held, high;
            reg  [B_BITS-1:0] low;  // b leaves as the product's low bits arrive
            reg  [       5:0] left;
            wire [  A_BITS:0] sum = low[0] ? {1'b0, high} + {1'b0, held} : {1'b0, high};

            always @(posedge clk)
                if (step) {held, high, low, left} <= {a, {A_BITS{1'b0}}, b, B_BITS[5:0]};
                else if (left != 0) {high, low, left} <= {sum, low[B_BITS-1:1], left - 1'b1};
            assign product = {high, low};
        end else begin : parallel
            // The hard multipliers lie far apart, so each way to them takes a step of its own.
            reg [A_BITS-1:0] near_a;
            reg [B_BITS-1:0] near_b;
            always @(posedge clk) if (step) {near_a, near_b} <= {a, b};

            // Synthesis drops all that these zeros feed.
            wire [ROW-1:0] wide_a = {{ROW - A_BITS{1'b0}}, near_a};
            wire [4*LIMB-1:0] wide_b = {{4 * LIMB - B_BITS{1'b0}}, near_b};
            wire [3*ROW-1:0] rows;
            wire unused_b = |wide_b[3*LIMB+:LIMB];

            genvar j;
            for (j = 0; j < 3; j = j + 1) begin : row
                localparam LEFT = B_BITS - j * LIMB;
                localparam BITS = A_BITS + (LEFT < LIMB ? LEFT : LIMB);
                localparam [ROW-1:0] USED = LEFT > 0 ? ~({ROW{1'b1}} << BITS) : 0;
                wire [LIMB-1:0] limb = wide_b[j*LIMB+:LIMB];
                // The products of a's even limbs do not overlap, and nor do those of its odd ones.
                reg [ROW-1:0] near_even, near_odd, even, odd, sum;
                integer i;
                always @(posedge clk)
                    if (step) begin
                        {near_even, near_odd} <= 0;
                        for (i = 0; i < A_LIMBS; i = i + 2)
                            near_even[i*LIMB+:2*LIMB] <= wide_a[i*LIMB+:LIMB] * limb;
                        for (i = 1; i < A_LIMBS; i = i + 2)
                            near_odd[i*LIMB+:2*LIMB] <= wide_a[i*LIMB+:LIMB] * limb;
                        {even, odd} <= {near_even, near_odd};
                        sum <= {even[ROW-1:LIMB] + odd[ROW-1:LIMB], even[LIMB-1:0]} & USED;
                    end
                assign rows[j*ROW+:ROW] = sum;
                wire unused_odd = |odd[LIMB-1:0];
            end

            reg [ROW-1:0] third;
            reg [ROW+LIMB-1:0] two;
            reg [ROW+2*LIMB-1:0] three;
            always @(posedge clk)
                if (step) begin
                    third <= rows[2*ROW+:ROW];
                    two   <= {rows[ROW+:ROW] + {{LIMB{1'b0}}, rows[ROW-1:LIMB]}, rows[LIMB-1:0]};
                    three <= {third + {{LIMB{1'b0}}, two[ROW+LIMB-1:2*LIMB]}, two[2*LIMB-1:0]};
                end
            assign product = three[A_BITS+B_BITS-1:0];
            wire unused_zeros = |three;
        end
    endgenerate
endmodule

`default_nettype wire
