"""Standing goals: matters that take several missions, with sleep in between."""
