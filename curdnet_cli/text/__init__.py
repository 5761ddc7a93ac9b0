"""Language, sentences, masking, words and the findings reader."""
