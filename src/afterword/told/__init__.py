"""What agents were told: reading that record, and dismissing a part so that they are not told it again."""
