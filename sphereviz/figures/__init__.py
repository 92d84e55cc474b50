"""Fields as matplotlib, plotly and pyvista objects, for print, slides and other tools."""
