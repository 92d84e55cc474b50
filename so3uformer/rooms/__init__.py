"""The generator of interiors, and the ray caster that draws them with exact labels. See docs/rooms.md."""
