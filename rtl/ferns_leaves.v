// Finds each fern's leaf, one word a clock, from a sample and a list of words in RAM.
//
// A word is {ends_fern, ends_node, negate, constant[8:0], second, first}. It is worth
// code[first] + (code[second], with its bits turned if `negate`) - constant, and a node answers
// whether its words add up to 0 or more. A fern's first node gives the leaf's highest bit.
`default_nettype none

module ferns_leaves #(
    parameter CODES      = 1024,
    parameter WORDS      = 2048,
    parameter INDEX_BITS = 10,  // of `first` and `second`
    parameter LEAF_BITS  = 12
) (
    input  wire                     clk,
    input  wire                     rst,  // synchronous

    input  wire                     write_code,
    input  wire [$clog2(CODES)-1:0] code_address,
    input  wire [7:0]               code_data,
    input  wire                     write_word,
    input  wire [$clog2(WORDS)-1:0] word_address,  // to write, and between runs, to read
    input  wire [2*INDEX_BITS+11:0] word_data,
    output reg  [2*INDEX_BITS+11:0] word,

    input  wire                     start,  // runs the words from first_word to last_word
    input  wire [$clog2(WORDS)-1:0] first_word,
    input  wire [$clog2(WORDS)-1:0] last_word,
    output reg  [LEAF_BITS-1:0]     leaf,
    output reg                      leaf_last,
    output reg                      leaf_valid,
    input  wire                     leaf_ready
);
    localparam CODE_BITS = $clog2(CODES), FLAGS = 2 * INDEX_BITS + 9;

    // Two copies of the sample, since block RAM has one port to read.
    (* no_rw_check *) reg [7:0] first_codes[0:CODES-1];
    (* no_rw_check *) reg [7:0] second_codes[0:CODES-1];
    (* no_rw_check *) reg [2*INDEX_BITS+11:0] words[0:WORDS-1];

    // Bit n of each belongs to the word in stage n: address, word, codes, pair, worth, total.
    reg [5:0] valid;
    reg [5:1] last;
    reg [5:2] ends_node, ends_fern;

    reg [$clog2(WORDS)-1:0] next_word;
    reg [7:0] first, second;
    reg negate, fresh_node, fresh_leaf;
    reg [8:0] constant_2, not_constant, pair;  // kept inverted, a subtrahend takes no gates
    reg [9:0] worth;
    reg [15:0] total;

    wire advance = leaf_ready || !leaf_valid;
    wire [15:0] wide_worth = {{6{worth[9]}}, worth};

    always @(posedge clk) begin
        if (write_code) first_codes[code_address] <= code_data;
        if (write_code) second_codes[code_address] <= code_data;
        if (write_word) words[word_address] <= word_data;
    end

    always @(posedge clk) begin
        if (advance) begin
            valid <= {valid[4:0], valid[0] && next_word != last_word};
            last <= {last[4:1], next_word == last_word};
            // The last word ends its fern whatever it says, so that every run ends.
            ends_node <= {ends_node[4:2], word[FLAGS+1]};
            ends_fern <= {ends_fern[4:2], word[FLAGS+2] || last[1]};
            next_word <= next_word + 1'b1;

            word <= words[valid[0] ? next_word : word_address];
            first <= first_codes[word[0+:CODE_BITS]];
            second <= second_codes[word[INDEX_BITS+:CODE_BITS]];
            {negate, constant_2} <= word[FLAGS-:10];
            pair <= {1'b0, first} + {1'b0, second ^ {8{negate}}};
            not_constant <= ~constant_2;
            worth <= {1'b0, pair} - {1'b0, ~not_constant};
            fresh_node <= !valid[4] || ends_node[4];
            total <= fresh_node ? wide_worth : total + wide_worth;

            if (valid[5] && ends_node[5]) begin
                leaf <= {fresh_leaf ? {LEAF_BITS - 1{1'b0}} : leaf[LEAF_BITS-2:0], !total[15]};
                fresh_leaf <= ends_fern[5];
            end
            leaf_valid <= valid[5] && ends_fern[5];
            leaf_last <= last[5];
        end
        if (start) begin
            valid[0] <= 1'b1;
            next_word <= first_word;
            fresh_leaf <= 1'b1;
        end
        if (rst) begin
            valid <= 0;
            leaf_valid <= 1'b0;
        end
    end
endmodule

`default_nettype wire
