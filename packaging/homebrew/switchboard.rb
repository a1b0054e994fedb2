# packaging/homebrew/install copies this into a tap on your machine, with the address of your clone.
class Switchboard < Formula
  desc "MCP tool router"
  license "MIT"
  head "@REPOSITORY@", using: :git, branch: "@BRANCH@"

  depends_on "cmake" => :build
  depends_on "ninja" => :build
  depends_on "pkgconf" => :build
  depends_on "snowball" => :build
  depends_on "tomlplusplus" => :build
  depends_on "cjose"
  depends_on "curl"
  depends_on "glib"
  depends_on "json-c"
  depends_on "libmicrohttpd"
  depends_on "libpq"
  depends_on "libsodium"
  depends_on "libyaml"
  depends_on "sqlite"

  on_macos do
    depends_on "gettext"
  end

  def install
    system "cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DWERROR=OFF", *std_cmake_args
    system "cmake", "--build", "build", "--target", "switchboard"
    system "cmake", "--install", "build"
    bash_completion.install share/"bash-completion/completions/switchboard"
  end

  def caveats
    <<~EOS
      To move your hosts' MCP servers behind Switchboard, run:
        switchboard setup
    EOS
  end

  service do
    run [opt_bin/"switchboard", "serve"]
    environment_variables PATH: std_service_path_env
    keep_alive crashed: true
    error_log_path var/"log/switchboard.log"
  end

  test do
    ENV["HF_HUB_OFFLINE"] = "1"
    (testpath/"config.json").write '{"mcpServers": {}}'
    requests = <<~JSON
      {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}
      {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}
    JSON
    assert_match "find_tools", pipe_output("#{bin}/switchboard stdio --config config.json", requests, 0)
  end
end
