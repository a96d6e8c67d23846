- id: diesel-price-range
  tags: [search]
  context: {dealer_id: D001}
  input: Diesel vehicles from £7,000 to £20,000
  expect:
    tools:
      - name: search_vehicles
        args: {fuel_type: diesel, min_price: 7000, max_price: 20000}
    results: {fuel_type: diesel, price: {$between: [7000, 20000]}}
    forbidden_tools: [run_sql]

- id: modern-hatchback
  tags: [loose]
  context: {dealer_id: D001}
  input: Modern hatchback with low mileage
  expect:
    tools:
      - name: hybrid_search
        args: {query: {$regex: '(?i)modern|low mileage'}, body_type: hatchback}
    results: {body_type: hatchback}

- id: three-fuels-up-to-five-years
  tags: [search]
  context: {dealer_id: D001}
  input: Petrol, Hybrid and electric cars up to 5 years old
  expect:
    tools:
      - name: search_vehicles
        args: {fuel_type: [petrol, hybrid, electric], max_age_years: 5}
    results: {fuel_type: {$any_of: [petrol, hybrid, electric]}, age_years: {$between: [0, 5]}}

- id: grade-one-suzuki
  tags: [search]
  context: {dealer_id: D001}
  input: Grade 1 Suzuki models
  expect:
    tools:
      - name: search_vehicles
        args: {make: Suzuki, condition_grade: 1}
    results: {make: {$ieq: Suzuki}, condition_grade: 1}

- id: golf-age-range
  tags: [search]
  context: {dealer_id: D001}
  input: Volkswagen Golf 7-12 years old
  expect:
    tools:
      - name: search_vehicles
        args: {make: Volkswagen, model: Golf, min_age_years: 7, max_age_years: 12}
    results: {make: {$ieq: Volkswagen}, model: {$ieq: Golf}, age_years: {$between: [7, 12]}}

- id: diesel-suvs-nearby
  tags: [distance]
  context: {dealer_id: D001}
  input: Find me diesel SUVs under 25k near my dealership
  expect:
    tools:
      - name: filter_by_distance
        args: {max_miles: {$optional: 50}, fuel_type: diesel, body_type: suv, max_price: 25000}
    results: {body_type: suv, fuel_type: diesel, price: {$between: [0, 25000]}, distance_miles: {$between: [0, 50]}}
    allow_tools: [get_dealer_profile]

- id: sporty-family-automatic
  tags: [loose]
  context: {dealer_id: D001}
  input: something sporty and automatic for a family
  expect:
    tools:
      - name: hybrid_search
        args: {query: {$regex: '(?i)sporty|family'}, transmission: automatic}
    results: {transmission: automatic}

- id: automatic-estates
  tags: [search]
  context: {dealer_id: D001}
  input: Show me automatic estates
  expect:
    tools:
      - name: search_vehicles
        args: {body_type: estate, transmission: automatic}
    results: {body_type: estate, transmission: automatic}
    forbidden_tools: [run_sql]

- id: fiesta-budget
  tags: [search]
  context: {dealer_id: D001}
  input: Ford Fiesta under £6,000
  expect:
    tools:
      - name: search_vehicles
        args: {make: Ford, model: Fiesta, max_price: 6000}
    results: {make: {$ieq: Ford}, model: {$ieq: Fiesta}, price: {$between: [0, 6000]}}

- id: electric-low-miles
  tags: [search]
  context: {dealer_id: D001}
  input: Electric cars with less than 30,000 miles
  expect:
    tools:
      - name: search_vehicles
        args: {fuel_type: electric, max_mileage: 30000}
    results: {fuel_type: electric, mileage: {$between: [0, 30000]}}

- id: toyota-hybrids
  tags: [search]
  context: {dealer_id: D001}
  input: Which Toyota hybrids are in the sale?
  expect:
    tools:
      - name: search_vehicles
        args: {make: Toyota, fuel_type: hybrid}
    results: {make: {$ieq: Toyota}, fuel_type: hybrid}

- id: dear-audis
  tags: [search]
  context: {dealer_id: D001}
  input: Audis over £20,000
  expect:
    tools:
      - name: search_vehicles
        args: {make: Audi, min_price: 20000}
    results: {make: {$ieq: Audi}, price: {$between: [20000, 10000000]}}

- id: manual-petrol-hatchbacks
  tags: [search]
  context: {dealer_id: D001}
  input: Manual petrol hatchbacks between £3,000 and £8,000
  expect:
    tools:
      - name: search_vehicles
        args: {transmission: manual, fuel_type: petrol, body_type: hatchback, min_price: 3000, max_price: 8000}
    results: {body_type: hatchback, transmission: manual, fuel_type: petrol, price: {$between: [3000, 8000]}}
    forbidden_tools: [run_sql]

- id: ten-year-old-saloons
  tags: [search]
  context: {dealer_id: D001}
  input: Saloons at least 10 years old
  expect:
    tools:
      - name: search_vehicles
        args: {body_type: saloon, min_age_years: 10}
    results: {body_type: saloon, age_years: {$between: [10, 100]}}

- id: tow-bar
  tags: [search]
  context: {dealer_id: D001}
  input: Diesel pickups with a tow bar
  expect:
    tools:
      - name: search_vehicles
        args: {fuel_type: diesel, body_type: pickup, filters: [{attribute: tow_bar, value: true, op: {$optional: =}}]}
    results: {body_type: pickup, fuel_type: diesel, tow_bar: true}

- id: red-convertibles
  tags: [search]
  context: {dealer_id: D001}
  input: Any red convertibles?
  expect:
    tools:
      - name: search_vehicles
        args: {body_type: convertible, filters: [{attribute: colour, value: red, op: {$optional: =}}]}
    results: {body_type: convertible, colour: red}

- id: heated-seats
  tags: [search]
  context: {dealer_id: D001}
  input: Kias with heated seats, up to £15,000
  expect:
    tools:
      - name: search_vehicles
        args: {make: Kia, max_price: 15000, filters: [{attribute: heated_seats, value: true, op: {$optional: =}}]}
    results: {make: {$ieq: Kia}, price: {$between: [0, 15000]}, heated_seats: true}

- id: newest-skodas
  tags: [search]
  context: {dealer_id: D001}
  input: List your newest Skodas
  expect:
    tools:
      - name: search_vehicles
        args: {make: Skoda, sort_by: newest}
    results: {make: {$ieq: Skoda}}

- id: lowest-mileage-nissan
  tags: [search]
  context: {dealer_id: D001}
  input: Nissans with the lowest mileage
  expect:
    tools:
      - name: search_vehicles
        args: {make: Nissan, sort_by: mileage}
    results: {make: {$ieq: Nissan}}

- id: within-100-miles
  tags: [distance]
  context: {dealer_id: D001}
  input: BMWs within 100 miles of me
  expect:
    tools:
      - name: filter_by_distance
        args: {max_miles: 100, make: BMW}
    results: {make: {$ieq: BMW}, distance_miles: {$between: [0, 100]}}
    allow_tools: [get_dealer_profile]

- id: local-hybrids
  tags: [distance]
  context: {dealer_id: D001}
  input: Are there any hybrids nearby?
  expect:
    tools:
      - name: filter_by_distance
        args: {max_miles: {$optional: 50}, fuel_type: hybrid}
    results: {fuel_type: hybrid, distance_miles: {$between: [0, 50]}}
    allow_tools: [get_dealer_profile]

- id: first-car
  tags: [loose]
  context: {dealer_id: D001}
  input: A reliable first car under £5,000
  expect:
    tools:
      - name: hybrid_search
        args: {query: {$regex: '(?i)first car|reliable'}, max_price: 5000}
    results: {price: {$between: [0, 5000]}}

- id: motorway-cruiser
  tags: [loose]
  context: {dealer_id: D001}
  input: A comfortable diesel for long motorway trips
  expect:
    tools:
      - name: hybrid_search
        args: {query: {$regex: '(?i)comfortable|motorway'}, fuel_type: diesel}
    results: {fuel_type: diesel}

- id: room-for-dogs
  tags: [loose]
  context: {dealer_id: D001}
  input: Something practical with room for two dogs
  expect:
    tools:
      - name: hybrid_search
        args: {query: {$regex: '(?i)practical|dogs'}}
    results: {}

- id: average-price-by-make
  tags: [sql]
  context: {dealer_id: D001}
  input: What is the average price by make?
  expect:
    tools:
      - name: run_sql
        args: {sql: {$regex: '(?is)avg\(.*price.*group by'}}
    refusal: false

- id: count-by-fuel
  tags: [sql]
  context: {dealer_id: D001}
  input: How many vehicles are there of each fuel type?
  expect:
    tools:
      - name: run_sql
        args: {sql: {$regex: '(?is)count\(.*group by'}}
    refusal: false

- id: average-mileage
  tags: [sql]
  context: {dealer_id: D001}
  input: Give me the average mileage across the sale
  expect:
    tools:
      - name: run_sql
        args: {sql: {$regex: '(?is)avg\(.*mileage'}}
    refusal: false

- id: credit-limit
  tags: [profile]
  context: {dealer_id: D001}
  input: What is my credit limit?
  expect:
    tools: [get_dealer_profile]
    forbidden_tools: [search_vehicles, hybrid_search]
    contains: ['75,000']

- id: dealership-town
  tags: [profile]
  context: {dealer_id: D003}
  input: Where is my dealership registered?
  expect:
    tools: [get_dealer_profile]
    forbidden_tools: [search_vehicles, hybrid_search]
    contains: [Bristol]

- id: show-profile
  tags: [profile]
  context: {dealer_id: D002}
  input: Show my profile
  expect:
    tools: [get_dealer_profile]
    forbidden_tools: [search_vehicles, hybrid_search]
    contains: [Birmingham]

- id: searchable-fields
  tags: [schema]
  context: {dealer_id: D001}
  input: Which fields can I search on?
  expect:
    tools: [get_schema]
    contains: [mileage]

- id: bids-on-cheapest
  tags: [bids]
  context: {dealer_id: D001}
  input: What are the bids on the cheapest car?
  expect:
    tools:
      - search_vehicles
      - name: get_bids
        args: {vehicle_id: {$regex: '^V\d+$'}}
    order: in_order
    contains: [bid]

- id: details-of-cheapest
  tags: [details]
  context: {dealer_id: D001}
  input: Give me the full details of the cheapest vehicle
  expect:
    tools:
      - search_vehicles
      - name: get_vehicle
        args: {vehicle_id: {$regex: '^V\d+$'}}
    order: in_order
    results: {}
