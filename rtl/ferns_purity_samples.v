// The samples, and for each node and code a linked list of the samples that have that code.
// Every read takes a clock.
`default_nettype none

module ferns_purity_samples #(
    parameter DEPTH       = 8,
    parameter LABEL       = 4,  // bits
    parameter MAX_SAMPLES = 4096,
    parameter NODE        = $clog2(DEPTH),
    parameter INDEX       = $clog2(MAX_SAMPLES)
) (
    input  wire               clk,
    input  wire [   NODE-1:0] node,
    input  wire [        7:0] code,
    input  wire               clear,        // empty the list of `node` and `code`
    input  wire               write_code,   // give sample `written` that code, and list it
    input  wire               write_label,  // give it the label `code`
    input  wire [  INDEX-1:0] written,
    output reg                listed,       // whether the list has a sample,
    output reg  [  INDEX-1:0] first,        // and its first
    input  wire [  INDEX-1:0] sample,
    output reg  [  LABEL-1:0] label,
    output wire [8*DEPTH-1:0] codes,
    output reg  [  INDEX-1:0] next          // in its list for `node`; the last names itself
);
    // What a read returns while its address is written is never used.
    (* no_rw_check *) reg [  INDEX:0] heads [0:(DEPTH<<8)-1];
    (* no_rw_check *) reg [INDEX-1:0] links [0:(DEPTH<<INDEX)-1];
    (* no_rw_check *) reg [LABEL-1:0] labels[0:MAX_SAMPLES-1];

    reg [NODE-1:0] list_node;
    reg [7:0] list_code;
    reg [INDEX-1:0] newcomer;
    reg linking, clearing;
    always @(posedge clk) begin
        {listed, first} <= heads[{node, code}];
        {list_node, list_code, newcomer} <= {node, code, written};
        {linking, clearing} <= {write_code, clear};
        if (linking || clearing) heads[{list_node, list_code}] <= {!clearing, newcomer};
        if (linking) links[{list_node, newcomer}] <= listed ? first : newcomer;
        if (write_label) labels[written] <= code[LABEL-1:0];
        label <= labels[sample];
        next  <= links[{node, sample}];
    end

    genvar d;
    generate
        for (d = 0; d < DEPTH; d = d + 1) begin : column
            (* no_rw_check *) reg [7:0] values[0:MAX_SAMPLES-1];
            reg [7:0] value;
            always @(posedge clk) begin
                if (write_code && node == d[NODE-1:0]) values[written] <= code;
                value <= values[sample];
            end
            assign codes[8*d+:8] = value;
        end
    endgenerate
endmodule

`default_nettype wire
