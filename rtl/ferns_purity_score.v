// A fern's leaves and its objective: the sum over leaves of floor(65536 S / N), with N the leaf's
// samples and S the sum of its squared class counts.
//
// One sample enters or leaves a leaf each clock, but never the same leaf twice in a row.
`default_nettype none

module ferns_purity_score #(
    parameter DEPTH       = 8,
    parameter CLASSES     = 10,
    parameter MAX_SAMPLES = 4096,
    parameter LABEL       = $clog2(CLASSES)
) (
    input  wire                   clk,
    input  wire                   clear,    // empty the count at `address`, and its leaf
    input  wire                   change,   // add a sample to the count at `address`,
    input  wire                   remove,   // or take one from it
    input  wire [LABEL+DEPTH-1:0] address,  // {label, leaf}
    input  wire                   judge,    // after this change, the leaves are a candidate's
    input  wire                   restart,  // forget the candidates
    output reg  [            8:0] judged,   // candidates so far
    output reg  [            7:0] best      // the first of them with the highest objective
);
    localparam BITS = $clog2(MAX_SAMPLES + 1), PURITY = BITS + 16;

    // What a read returns while its address is written is never used.
    (* no_rw_check *) reg [  BITS-1:0] counts[0:(CLASSES<<DEPTH)-1];
    (* no_rw_check *) reg [3*BITS-1:0] leaves[0:(1<<DEPTH)-1];  // {S, N}
    (* no_rw_check *) reg [PURITY-1:0] purities[0:(1<<DEPTH)-1];

    reg [BITS-1:0] count, size, new_size;
    reg [2*BITS-1:0] squares, new_squares;
    reg [LABEL+DEPTH-1:0] place;
    reg changing, removing, judging;
    reg [DEPTH+1:0] tag;

    // A count c that moves by 1 moves its square by 2c + 1, or by -(2c - 1).
    wire [BITS-1:0] one = {{BITS - 1{removing}}, 1'b1};
    wire [BITS-1:0] half = removing ? -count : count;
    wire [2*BITS-1:0] next_squares = squares + {{BITS - 1{removing}}, half, 1'b1};
    wire [BITS-1:0] next_size = size + one;
    always @(posedge clk) begin
        count <= counts[address];
        {squares, size} <= leaves[address[DEPTH-1:0]];
        {place, changing, removing, judging} <= {address, change, remove, judge};

        if (clear || changing) begin
            counts[place] <= clear ? {BITS{1'b0}} : count + one;
            leaves[place[DEPTH-1:0]] <= clear ? {3 * BITS{1'b0}} : {next_squares, next_size};
        end
        new_squares <= next_squares;
        new_size <= {next_size[BITS-1:1], next_size[0] || next_size == 0};  // 0 / 1 if empty
        tag <= {changing, judging, place[DEPTH-1:0]};
    end

    wire [PURITY-1:0] quotient;
    wire [DEPTH+1:0] divided;
    ferns_divider #(.DIVISOR_BITS(BITS), .QUOTIENT_BITS(PURITY), .TAG_BITS(DEPTH + 2)) divider (
        .clk(clk), .dividend({new_squares, 16'd0}), .divisor(new_size), .in_tag(tag),
        .quotient(quotient), .out_tag(divided)
    );

    reg [PURITY-1:0] purity, old_purity, gain, objective, highest;
    reg [DEPTH-1:0] leaf;
    reg [2:1] changed;  // by stage
    reg [3:1] due;
    always @(posedge clk) begin
        old_purity <= purities[divided[DEPTH-1:0]];
        {purity, leaf} <= {quotient, divided[DEPTH-1:0]};
        changed <= {changed[1], divided[DEPTH+1]};
        due <= {due[2:1], divided[DEPTH]};

        if (clear || changed[1]) purities[leaf] <= clear ? {PURITY{1'b0}} : purity;
        gain <= purity - old_purity;

        if (clear) objective <= 0;
        else if (changed[2]) objective <= objective + gain;

        if (restart) {judged, best, highest} <= 0;
        else if (due[3]) begin
            judged <= judged + 1'b1;
            if (objective > highest) {best, highest} <= {judged[7:0], objective};
        end
    end
endmodule

`default_nettype wire
