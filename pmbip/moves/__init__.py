"""What moved the price: its lasting and passing parts, unusual episodes, and whether the model describes it."""
