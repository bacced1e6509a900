// Builds a reply in RAM with its CRC and COBS, sends it, and keeps the last four to send again.
//
// Give one order, for one clock, while `ready`. A payload has at most 112 bytes.
`default_nettype none

module ferns_replies (
    input  wire       clk,
    input  wire       rst,      // synchronous
    input  wire [7:0] number,   // the sequence number; it and the next two stay until `ready`
    input  wire [7:0] status,
    input  wire       refusal,  // a reply with no payload, which displaces no kept one
    input  wire       start,    // begin the reply, or begin it anew
    input  wire       put,      // add `data` to its payload
    input  wire [7:0] data,
    input  wire       finish,   // end it, and send it
    input  wire       again,    // send the one that is kept for `number`
    output reg        ready,
    output wire [7:0] line_data,
    output wire       line_valid,
    input  wire       line_ready
);
    localparam [2:0] IDLE = 0, NUMBER = 1, STATUS = 2, CHECK = 3, CLOSE = 4, LEAD = 5, FETCH = 6, SEND = 7;

    // Four slots. A kept frame takes up to 120 bytes with its closing zero, and a refusal the rest.
    (* no_rw_check *) reg [7:0] slots[0:511];

    reg [2:0] state;
    reg [1:0] checked;  // bytes of the CRC
    reg [6:0] place;
    reg [6:0] not_run;  // the inverse of the place where the present run's length goes
    reg [7:0] octet, stored;
    reg write, wrote, link, drain;
    wire busy;
    wire [31:0] crc;
    wire unused = &{1'b0, crc[31:8]};
    wire [6:0] spot = link ? ~not_run : place;
    wire [8:0] address = {number[1:0], spot | (refusal ? 7'd120 : 7'd0)};
    wire free = !write && !busy;

    ferns_crc check (
        .clk(clk), .clear(start || rst), .data(octet), .valid(write), .drain(drain),
        .busy(busy), .crc(crc)
    );

    assign line_data  = state == SEND ? stored : 8'd0;
    assign line_valid = free && state == LEAD || state == SEND;

    always @(posedge clk) begin
        // Each byte is written in its place. A zero then gives the one before it their distance.
        {write, wrote, link} <= {1'b0, write || start, write && octet == 0};
        if (write || link) slots[address] <= octet;
        if (write) octet <= {1'b0, place - ~not_run};
        if (start) not_run <= ~7'd0;
        else if (link) not_run <= ~place;
        if (start || state == LEAD) place <= 0;
        else if (wrote) place <= place + 1'b1;
        stored <= slots[address];

        ready <= state == IDLE && free && !(start || put || finish || again);
        if (free)
            case (state)
                IDLE: begin
                    {write, octet, checked, drain} <= {put, data, 3'd0};
                    if (start) state <= NUMBER;
                    if (finish) state <= CHECK;
                    if (again) state <= LEAD;
                end
                NUMBER: {state, write, octet} <= {STATUS, 1'b1, number};
                STATUS: {state, write, octet} <= {IDLE, 1'b1, status};
                CHECK: begin
                    {write, octet, checked, drain} <= {1'b1, ~crc[7:0], checked + 1'b1, 1'b1};
                    if (checked == 3) state <= CLOSE;
                end
                CLOSE: {state, write, octet} <= {LEAD, 1'b1, 8'd0};
                LEAD: if (line_ready) state <= FETCH;
                FETCH: if (!wrote) state <= SEND;
                SEND: if (line_ready) {state, wrote} <= {stored == 0 ? IDLE : FETCH, 1'b1};
            endcase
        if (rst) {state, write, ready} <= {IDLE, 2'b00};
    end
endmodule

`default_nettype wire
