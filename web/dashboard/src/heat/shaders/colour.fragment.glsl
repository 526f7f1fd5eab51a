// Spreads across the rows, then colours. The place on the ramp is a mean over the cells that have
// weight, never a sum: a lone cell and an even crowd of them both show their true weight.
uniform sampler2D spread;
uniform sampler2D ramp;
in float row;
out vec4 colour;

// Where the cover thins out, the colour cools to this share of its place on the ramp.
const float RIM = 0.4;

void main() {
  float sigma = sigmaAt(row).y;
  ivec2 cells = cellsInReach(row, sigma, textureSize(spread, 0).y);
  vec3 sums = vec3(0.0);
  for (int cell = cells.x; cell <= cells.y; cell++) {
    vec3 spreadRow = texelFetch(spread, ivec2(gl_FragCoord.x, cell), 0).xyz;
    float share = kernel((float(cell) + 0.5 - row) / sigma);
    sums += share * vec3(1.0, 1.0, share) * spreadRow;
  }

  // A root of squares follows the nearest cell, so a crowd has as soft an edge as a lone dot.
  float cover = sqrt(sums.z);
  float position = sums.x / max(sums.y, 1e-4) * mix(RIM, 1.0, smoothstep(0.1, 1.0, cover));
  int last = textureSize(ramp, 0).x - 1;
  vec3 rampColour = texelFetch(ramp, ivec2(min(int(position * float(last) + 0.5), last), 0), 0).rgb;
  colour = vec4(rampColour, 1.0) * smoothstep(0.0, 0.7, cover);
}
