# llama.cpp's server at its default address. It answers with whichever model it has loaded.
id: local
base_url: http://127.0.0.1:8080/v1
price: {input: 0, output: 0}
