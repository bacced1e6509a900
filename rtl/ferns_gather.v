// Collects BEATS beats into one word, the first beat lowest. tlast always ends a word: one that it
// ends early comes out with m_axis_short, and the next beat starts afresh.
`default_nettype none

module ferns_gather #(
    parameter WIDTH      = 8,  // bits in a beat
    parameter BEATS      = 2,  // at least 2
    parameter USER_WIDTH = 1   // a word has the tuser of its last beat
) (
    input  wire                   clk,
    input  wire                   rst,  // synchronous
    input  wire [WIDTH-1:0]       s_axis_tdata,
    input  wire [USER_WIDTH-1:0]  s_axis_tuser,
    input  wire                   s_axis_tlast,
    input  wire                   s_axis_tvalid,
    output wire                   s_axis_tready,
    output reg  [BEATS*WIDTH-1:0] m_axis_tdata,
    output reg  [USER_WIDTH-1:0]  m_axis_tuser,
    output reg                    m_axis_tlast,
    output reg                    m_axis_short,
    output reg                    m_axis_tvalid,
    input  wire                   m_axis_tready
);
    localparam BITS = $clog2(BEATS);
    localparam [31:0] FINAL = BEATS - 1;

    reg [BITS-1:0] beat;
    wire whole = beat == FINAL[BITS-1:0];

    assign s_axis_tready = m_axis_tready || !m_axis_tvalid;

    always @(posedge clk) begin
        if (s_axis_tready) m_axis_tvalid <= s_axis_tvalid && (whole || s_axis_tlast);
        if (s_axis_tready && s_axis_tvalid) begin
            m_axis_tdata <= {s_axis_tdata, m_axis_tdata[BEATS*WIDTH-1:WIDTH]};
            m_axis_tuser <= s_axis_tuser;
            m_axis_tlast <= s_axis_tlast;
            m_axis_short <= !whole;
            beat <= whole || s_axis_tlast ? 0 : beat + 1'b1;
        end
        if (rst) begin
            m_axis_tvalid <= 1'b0;
            m_axis_tdata <= 0;  // a short word holds no undefined bits, and no LUT does the shifting
            beat <= 0;
        end
    end

`ifdef FORMAL
    // Every beat is counted, and a word is offered exactly when one has ended.
    reg was_reset = 0, owed;
    reg [BITS:0] taken;
    wire came = s_axis_tvalid && s_axis_tready;
    wire ends = came && (s_axis_tlast || taken + 1 == BEATS);
    always @(posedge clk) begin
        was_reset <= was_reset || rst;
        taken <= rst || ends ? 0 : taken + came;
        owed <= !rst && (ends || owed && !m_axis_tready);
    end
    always @* if (was_reset) assert (taken < BEATS && beat == taken && m_axis_tvalid == owed);
`endif
endmodule

`default_nettype wire
