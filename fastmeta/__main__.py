from fastmeta.cli import main

raise SystemExit(main())
