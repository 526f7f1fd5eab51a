/** A linked pair of shaders that remembers where its uniforms are. */
export class Program {
  private readonly program: WebGLProgram;
  private readonly locations = new Map<string, WebGLUniformLocation | null>();

  constructor(
    private readonly gl: WebGL2RenderingContext,
    vertexSource: string,
    fragmentSource: string,
  ) {
    this.program = gl.createProgram();
    this.attach(gl.VERTEX_SHADER, vertexSource);
    this.attach(gl.FRAGMENT_SHADER, fragmentSource);
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) {
      throw new Error(`A shader failed to build: ${gl.getProgramInfoLog(this.program)}`);
    }
  }

  use(): void {
    this.gl.useProgram(this.program);
  }

  uniform(name: string): WebGLUniformLocation | null {
    if (!this.locations.has(name)) {
      this.locations.set(name, this.gl.getUniformLocation(this.program, name));
    }
    return this.locations.get(name) ?? null;
  }

  bindTexture(name: string, unit: number, texture: Texture): void {
    this.gl.activeTexture(this.gl.TEXTURE0 + unit);
    this.gl.bindTexture(this.gl.TEXTURE_2D, texture.handle);
    this.gl.uniform1i(this.uniform(name), unit);
  }

  private attach(type: GLenum, source: string): void {
    const shader = this.gl.createShader(type);
    if (!shader) throw new Error("The WebGL context is lost.");
    this.gl.shaderSource(shader, `#version 300 es\n${source}`);
    this.gl.compileShader(shader);
    this.gl.attachShader(this.program, shader);
  }
}

/** An unfiltered texture that is reallocated only when its size changes. */
export class Texture {
  readonly handle: WebGLTexture;
  private width = 0;
  private height = 0;

  constructor(
    private readonly gl: WebGL2RenderingContext,
    private readonly format: { internal: GLenum; channels: GLenum; type: GLenum },
  ) {
    this.handle = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, this.handle);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  }

  resize(width: number, height: number): void {
    if (width === this.width && height === this.height) return;
    const { gl, format } = this;
    const { internal, channels, type } = format;
    gl.bindTexture(gl.TEXTURE_2D, this.handle);
    gl.texImage2D(gl.TEXTURE_2D, 0, internal, width, height, 0, channels, type, null);
    this.width = width;
    this.height = height;
  }

  upload(width: number, height: number, texels: ArrayBufferView): void {
    const { gl, format } = this;
    this.resize(width, height);
    gl.bindTexture(gl.TEXTURE_2D, this.handle);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, width, height, format.channels, format.type, texels);
  }
}
