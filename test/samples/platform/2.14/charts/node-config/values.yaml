registry: registry.example.com
