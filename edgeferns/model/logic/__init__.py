"""A model as the Verilog cores hold it, and what it costs in LUTs."""
