// Bands across the whole target. Each vertex gives its height in clip space and its row.
layout(location = 0) in vec2 heightAndRow;
out float row;

void main() {
  row = heightAndRow.y;
  gl_Position = vec4(gl_VertexID % 2 == 0 ? -1.0 : 1.0, heightAndRow.x, 0.0, 1.0);
}
