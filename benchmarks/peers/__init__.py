"""What Tokendial is measured against."""
