"""Penalised regression, with the smoothing parameters chosen by Newton's method.

`estimate` runs the outer iteration (`newton`) on a criterion (`criteria`). Each trial of the
smoothing parameters (`trial`) fits the coefficients by an inner iteration (`pirls`).

Wood (2008) is JRSS B 70, 495-518; Wood (2011) is JRSS B 73, 3-36; and Wood, Pya and Säfken (2016)
is JASA 111, 1548-1563.
"""
