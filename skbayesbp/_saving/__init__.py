"""The format that models are saved in, and a frozen reader of each earlier one."""
