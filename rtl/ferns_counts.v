// Adds up table rows. Each bit of a row has a counter of its own, and LANES of them count in a
// clock, so entries of every width take the same logic. ferns_scores weighs the counters.
//
// Slice s of a fern's row r is at (the fern's base) + s * stride + r, and the next fern follows.
`default_nettype none

module ferns_counts #(
    parameter LANES      = 8,
    parameter SLICES     = 32768,  // of LANES bits, in the table RAM
    parameter ROW_SLICES = 256,    // in the widest row
    parameter COUNT_BITS = 10,
    parameter LEAF_BITS  = 12
) (
    input  wire                          clk,
    input  wire                          rst,     // synchronous
    input  wire                          rewind,  // before the tables are written, or a run
    input  wire                          write,   // appends `data` to the tables
    input  wire [LANES-1:0]              data,

    input  wire [LEAF_BITS:0]            stride,  // a power of two above every leaf
    input  wire [$clog2(ROW_SLICES)-1:0] last_slice,
    input  wire [LEAF_BITS-1:0]          leaf,
    input  wire                          leaf_last,
    input  wire                          leaf_valid,
    output reg                           leaf_ready,
    output reg                           done,

    input  wire [$clog2(ROW_SLICES)-1:0] read_slice,  // between runs
    output reg  [LANES*COUNT_BITS-1:0]   counts       // a clock later
);
    localparam SLICE_BITS = $clog2(ROW_SLICES), ADDRESS_BITS = $clog2(SLICES);

    // The tables need only one port, which lets them use the iCE40UP5K's large RAMs.
    reg [LANES-1:0] tables[0:SLICES-1];
    (* no_rw_check *) reg [LANES*COUNT_BITS-1:0] counters[0:ROW_SLICES-1];

    reg [ADDRESS_BITS-1:0] base;
    reg [LEAF_BITS-1:0] row;
    reg [SLICE_BITS-1:0] slice, added_slice;
    reg [LANES-1:0] bits;
    reg reading, adding, last_fern, first_fern, adding_first;

    wire [31:0] offset = {{32 - LEAF_BITS{1'b0}}, row};
    wire [31:0] step = write ? 1 : {{31 - LEAF_BITS{1'b0}}, stride};
    wire [ADDRESS_BITS-1:0] address = base | offset[ADDRESS_BITS-1:0];
    wire [SLICE_BITS-1:0] next_slice = slice + 1'b1;
    wire row_ends = reading && slice == last_slice;
    wire unused = &{1'b0, offset, step};

    always @(posedge clk)
        if (write) tables[address] <= data;
        else bits <= tables[address];

    reg [LANES*COUNT_BITS-1:0] raised;
    integer lane;
    always @*
        for (lane = 0; lane < LANES; lane = lane + 1)
            raised[lane*COUNT_BITS+:COUNT_BITS] = adding_first
                ? {{COUNT_BITS - 1{1'b0}}, bits[lane]}
                : {{COUNT_BITS - 1{1'b0}}, bits[lane]} + counts[lane*COUNT_BITS+:COUNT_BITS];

    always @(posedge clk) begin
        counts <= counters[reading ? slice : read_slice];
        if (adding) counters[added_slice] <= raised;
    end

    always @(posedge clk) begin
        {adding, adding_first, added_slice} <= {reading, first_fern, slice};
        done <= row_ends && last_fern;
        if (reading || write) base <= base + step[ADDRESS_BITS-1:0];
        slice <= next_slice;
        if (row_ends) {reading, first_fern} <= 2'b00;
        // A fern takes at least two clocks, so a counter is written before it is read again.
        if (row_ends || next_slice == last_slice) leaf_ready <= 1'b1;
        if (leaf_valid && leaf_ready) begin
            {reading, leaf_ready} <= 2'b10;
            {row, last_fern} <= {leaf, leaf_last};
            slice <= 0;
        end
        if (rewind) begin
            base <= 0;
            row <= 0;
            first_fern <= 1'b1;
        end
        if (rst) {reading, done, leaf_ready} <= 3'b001;
    end
endmodule

`default_nettype wire
