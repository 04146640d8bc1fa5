"""Model calls: the contract, the record of each attempt, and reading the answers."""
