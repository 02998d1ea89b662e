# These were chosen by colour, so each window only sets a lower limit on its largest stellar mass.
dataset: labbe_2023
mdef: stellar
mass_unit: log10(Msun)
statistic: lower_limit
top: 1
eddington_corrected: false
# 38 square arcminutes.
area_deg2: 0.010556
z_edges: [7, 8.5, 10]
