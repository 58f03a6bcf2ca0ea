"""The clinicians' dashboard: `panel serve dashboards/app.py --args RUN`, or `hyperviz serve
RUN`.
"""

import sys

import panel as pn
from offline import FixedLocation, use_own_stylesheets
from page import page

use_own_stylesheets()
pn.extension("plotly")
page(sys.argv[1:]).servable(location=FixedLocation())
