"""What `claude plugin validate` checks, and some faults that it lets through."""
