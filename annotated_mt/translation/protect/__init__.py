"""What must survive translation: case, final marks, numbers, placeholders, tags and terms.

Such a part of the text is a span. Its way through the translator is:

    span_finder.py    finds it by the `patterns`, and puts a stand-in character in its place
    masking.py        chooses what the model sees for the stand-in
    locating.py       finds that again in the model's output
    reinsertion.py    puts the stand-in there, or else where `tag_alignment` or `by_position` says
    spans.py          puts the span in the place of its stand-in
"""
