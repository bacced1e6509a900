// A word, some steps later.
`default_nettype none

module ferns_delay #(
    parameter WIDTH = 1,
    parameter STEPS = 1   // at least 1
) (
    input  wire             clk,
    input  wire             step,  // clock enable
    input  wire [WIDTH-1:0] in,
    output wire [WIDTH-1:0] out
);
    reg  [    STEPS*WIDTH-1:0] held;
    wire [(STEPS+1)*WIDTH-1:0] line = {held, in};

    always @(posedge clk) if (step) held <= line[STEPS*WIDTH-1:0];
    assign out = line[STEPS*WIDTH+:WIDTH];
endmodule

`default_nettype wire
