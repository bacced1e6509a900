// Gini units for three classes or more, and the choice among them at each position.
//
// Of N records, T[c] have class c, and L[c] of these lie among the n0 on the left. With S0 and S1
// the sums of the squared class counts on each side, a split is the better the higher
// S0 / n0 + S1 / n1 is. All units share n0 n1, so each keeps only K = S0 n1 + S1 n0, by additions:
// a record of class c raises K by 2 (N L[c] - n0 T[c]) + N + (S1 - S0), the last taken after it.
`default_nettype none

module ferns_gini_multiclass #(
    parameter UNITS    = 4,
    parameter CLASSES  = 3,
    parameter BITS     = 21,  // of a count of records
    parameter MULTIPLY = 6    // steps in a multiplier
) (
    input  wire                                 clk,
    input  wire                                 step,
    input  wire                                 clear,
    input  wire                                 forget,       // a new header begins
    input  wire                                 total_valid,  // and gives each class's total
    input  wire [                     BITS-1:0] total,
    input  wire [                     BITS-1:0] records,
    input  wire [             CLASSES*BITS-1:0] totals,
    input  wire                                 in_valid,
    input  wire                                 in_last,      // of a run; an idle step follows
    input  wire [($clog2(CLASSES)+1)*UNITS-1:0] lanes,        // {mark, class} for each unit
    output wire                                 out_valid,
    output wire                                 out_last,
    output wire                                 marked,       // whether any unit may split here
    output wire [                     3*BITS:0] numerator,    // the winner's K
    output wire [                          7:0] unit
);
    localparam LABEL = $clog2(CLASSES), SQUARE = 2 * BITS, SLOPE = SQUARE + 3, KEY = 3 * BITS + 1;

    wire [SQUARE-1:0] square;
    wire square_valid;
    ferns_multiplier #(.A_BITS(BITS), .B_BITS(BITS), .STEPS(MULTIPLY)) squarer (
        .clk(clk), .step(step), .a(total), .b(total), .product(square)
    );
    ferns_delay #(.WIDTH(1), .STEPS(MULTIPLY)) squaring (
        .clk(clk), .step(step), .in(total_valid), .out(square_valid)
    );

    reg [SQUARE-1:0] squares, first_balance;
    reg [CLASSES*SQUARE-1:0] expected;  // n0 T[c]
    reg [3:1] valid;  // by stage
    reg [4:1] restart;
    integer c;
    always @(posedge clk)
        if (step) begin
            if (forget) squares <= 0;
            else if (square_valid) squares <= squares + square;
            first_balance <= squares + {{BITS{1'b0}}, records};
            valid <= {valid[2:1], in_valid};
            restart <= {restart[3:1], in_last} | {4{clear}};
            for (c = 0; c < CLASSES; c = c + 1)
                if (restart[1]) expected[c*SQUARE+:SQUARE] <= 0;
                else if (in_valid)
                    expected[c*SQUARE+:SQUARE] <=
                        expected[c*SQUARE+:SQUARE] + {{BITS{1'b0}}, totals[c*BITS+:BITS]};
        end

    wire [UNITS*KEY-1:0] keys;
    wire [    UNITS-1:0] marks;
    genvar u;
    generate
        for (u = 0; u < UNITS; u = u + 1) begin : units
            wire [LABEL-1:0] label = lanes[u*(LABEL+1)+:LABEL];
            reg [CLASSES*SQUARE-1:0] seen;  // N L[c]

            // A class that does not exist reads zeros, and so upsets the run's last K.
            reg [SQUARE-1:0] own_seen, own_expected;
            reg [BITS-1:0] own_total;
            integer i, k;
            always @* begin
                {own_seen, own_expected, own_total} = 0;
                for (i = 0; i < CLASSES; i = i + 1)
                    if (label == i[LABEL-1:0]) begin
                        own_seen     = seen[i*SQUARE+:SQUARE];
                        own_expected = expected[i*SQUARE+:SQUARE];
                        own_total    = totals[i*BITS+:BITS];
                    end
            end

            wire [SQUARE-1:0] raised = own_seen + {{BITS{1'b0}}, records};
            reg [SQUARE-1:0] was_seen, was_expected;
            reg [BITS-1:0] class_total;
            reg [SLOPE-2:0] excess;
            reg [SLOPE-1:0] balance, slope;  // N + S1 - S0, and the rise of K; both signed
            reg [KEY-1:0] key;
            always @(posedge clk)
                if (step) begin
                    for (k = 0; k < CLASSES; k = k + 1)
                        if (restart[1]) seen[k*SQUARE+:SQUARE] <= 0;
                        else if (in_valid && label == k[LABEL-1:0])
                            seen[k*SQUARE+:SQUARE] <= raised;
                    {was_seen, was_expected, class_total} <= {own_seen, own_expected, own_total};

                    excess <= {2'b0, was_seen} - {2'b0, was_expected};
                    if (restart[2]) balance <= {3'b0, first_balance};
                    else if (valid[1]) balance <= balance - {{BITS + 2{1'b0}}, class_total, 1'b0};

                    slope <= balance + {excess, 1'b0};

                    if (restart[4]) key <= 0;
                    else if (valid[3]) key <= key + {{KEY - SLOPE{slope[SLOPE-1]}}, slope};
                end
            assign keys[u*KEY+:KEY] = key;
            ferns_delay #(.WIDTH(1), .STEPS(4)) mark (
                .clk(clk), .step(step), .in(in_valid && lanes[u*(LABEL+1)+LABEL]), .out(marks[u])
            );
        end
    endgenerate

    ferns_gini_pick #(.UNITS(UNITS), .KEY_BITS(KEY), .LOWEST(0)) highest (
        .clk(clk), .step(step), .marks(marks), .keys(keys), .marked(marked), .key(numerator),
        .unit(unit)
    );
    ferns_delay #(.WIDTH(2), .STEPS(4 + $clog2(UNITS))) flags (
        .clk(clk), .step(step), .in({in_valid, in_last}), .out({out_valid, out_last})
    );
endmodule

`default_nettype wire
