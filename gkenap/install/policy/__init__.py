"""The admission policies that hold members to the hardware that they are charged for, and to bounds on storage."""
