"""A model as the C code holds and runs it. The emitter writes this out; `cost` counts it."""
