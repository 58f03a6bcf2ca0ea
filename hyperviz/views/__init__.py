"""What a run found, as the tables and sentences that figures, reports and the dashboard show."""
