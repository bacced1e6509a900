// Receives 8 data bits, no parity and one stop bit. A byte without its stop bit is dropped.
`default_nettype none

module ferns_uart_rx #(
    parameter CLOCKS = 104  // in a bit; at least 4
) (
    input  wire       clk,
    input  wire       rst,  // synchronous
    input  wire       rx,   // need not be synchronous
    output reg  [7:0] data,
    output reg        valid  // for one clock
);
    localparam BITS = $clog2(CLOCKS);
    localparam [31:0] LAST = CLOCKS - 1, EARLY = CLOCKS / 2 - 2;

    reg early, line, idle, middle, full;
    reg [BITS-1:0] timer;
    wire starting = data == 8'hff;  // until the start bit enters; it leaves into `full`

    always @(posedge clk) begin
        {line, early} <= {early, rx};
        timer <= idle || timer == LAST[BITS-1:0] ? {BITS{1'b0}} : timer + 1'b1;
        middle <= !idle && timer == EARLY[BITS-1:0];
        valid <= middle && full && line;
        if (idle && !line) {data, full} <= {8'hff, 1'b0};
        else if (middle && !full) {data, full} <= {line, data[7:1], !data[0]};
        // A glitch is no start bit.
        idle <= rst || (idle ? line : middle && (full || starting && line));
        if (rst) {middle, valid} <= 0;
    end
endmodule

`default_nettype wire
