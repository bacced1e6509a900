"""What the host and a board say to each other: commands, frames, and the model as a blob."""
