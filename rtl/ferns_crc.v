// zlib's CRC-32, one bit a clock. The check value is the inverse of `crc`.
`default_nettype none

module ferns_crc (
    input  wire        clk,
    input  wire        clear,
    input  wire [ 7:0] data,
    input  wire        valid,  // not while busy
    input  wire        drain,  // while high, a byte only moves `crc` down by eight bits
    output wire        busy,
    output reg  [31:0] crc
);
    reg [7:0] bits;
    reg [3:0] step;  // 8 to 15 while busy

    assign busy = step[3];

    always @(posedge clk) begin
        bits <= valid ? data : bits >> 1;
        if (valid) step <= 8;
        if (busy) begin
            step <= step + 1'b1;
            crc  <= crc >> 1 ^ {32{!drain && crc[0] != bits[0]}} & 32'hedb88320;
        end
        if (clear) {step, crc} <= {4'd0, 32'hffffffff};
    end
endmodule

`default_nettype wire
