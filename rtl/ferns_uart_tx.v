// Sends 8 data bits, no parity and one stop bit.
`default_nettype none

module ferns_uart_tx #(
    parameter CLOCKS = 104  // in a bit; at least 4
) (
    input  wire       clk,
    input  wire       rst,  // synchronous
    input  wire [7:0] data,
    input  wire       valid,
    output reg        ready,
    output wire       tx
);
    localparam BITS = $clog2(CLOCKS);
    localparam [31:0] WHOLE = CLOCKS - 2;

    reg [BITS:0] timer;  // its top bit is set at the end of a bit
    reg [8:0] waiting;  // the bits to come, up to the stop bit
    reg low = 1'b0;  // so that the line is idle from power-up

    assign tx = !low;

    always @(posedge clk) begin
        timer <= ready || timer[BITS] ? WHOLE[BITS:0] : timer - 1'b1;
        if (ready) begin
            {waiting, low, ready} <= {1'b1, data, valid, !valid};
        end else if (timer[BITS]) begin
            {waiting, low, ready} <= {waiting >> 1, waiting != 0 && !waiting[0], waiting == 0};
        end
        if (rst) {low, ready} <= 2'b01;
    end
endmodule

`default_nettype wire
